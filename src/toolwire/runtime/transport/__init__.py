"""HTTP for the SDK and generated clients: connections, credentials, retries and errors."""
