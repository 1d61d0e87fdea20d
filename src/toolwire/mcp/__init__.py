"""The tools of MCP servers, as `Tool`s. Connecting needs the `mcp` extra.

A call goes from a tool (`tools`) to its server's `connection`, which lasts as long as the `connect`
block. That sends it in the current `session`, over `stdio` or `http`, where an `exchange` records
whether it left. `results` converts the answer.
"""

from toolwire.mcp.config import read_config
from toolwire.mcp.questions import Question
from toolwire.mcp.resources import Prompt, Resource
from toolwire.mcp.servers import HttpServer, Server, StdioServer, parse_server
from toolwire.mcp.tools import list_tools, trust_hints
from toolwire.mcp.toolset import Toolset, connect, follow_changes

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
