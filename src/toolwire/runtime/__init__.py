"""What the SDK and generated clients share: codec, SSE, HTTP, retries and auth."""
