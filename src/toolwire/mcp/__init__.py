"""The tools of MCP servers, as `Tool`s. Connecting needs the `mcp` extra."""

from toolwire.mcp.config import HttpServer, Server, StdioServer, parse_server, read_config
from toolwire.mcp.connecting import connect, list_tools
from toolwire.mcp.tools import trust_hints
from toolwire.mcp.toolset import Toolset, follow_changes

__all__ = [
    "HttpServer",
    "Server",
    "StdioServer",
    "Toolset",
    "connect",
    "follow_changes",
    "list_tools",
    "parse_server",
    "read_config",
    "trust_hints",
]
