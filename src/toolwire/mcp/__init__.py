"""The tools of MCP servers, as `Tool`s. Connecting needs the `mcp` extra."""

from toolwire.mcp.config import HttpServer, Server, StdioServer, parse_server, read_config
from toolwire.mcp.connection import connect
from toolwire.mcp.listing import list_tools

__all__ = [
    "HttpServer",
    "Server",
    "StdioServer",
    "connect",
    "list_tools",
    "parse_server",
    "read_config",
]
