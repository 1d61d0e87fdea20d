"""The tools of MCP servers, as `Tool`s. Connecting needs the `mcp` extra."""

from toolwire.mcp.config import read_config
from toolwire.mcp.connecting import connect, list_tools
from toolwire.mcp.questions import Question
from toolwire.mcp.resources import Prompt, Resource
from toolwire.mcp.servers import HttpServer, Server, StdioServer, parse_server
from toolwire.mcp.tools import trust_hints
from toolwire.mcp.toolset import Toolset, follow_changes

__all__ = [
    "HttpServer",
    "Prompt",
    "Question",
    "Resource",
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
