"""From a request to bytes: policies, offering tools, and encoding."""
