"""Serves an ASGI application on loopback."""

import asyncio
import socket
from contextlib import asynccontextmanager, nullcontext


@asynccontextmanager
async def serving(app):
    """Serve with uvicorn in this event loop, and give the URL."""
    import uvicorn  # Here, so that MCP's tests can be collected without it.

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    server.capture_signals = nullcontext
    with socket.create_server(("127.0.0.1", 0)) as listener:
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await task
