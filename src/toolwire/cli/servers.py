"""The command-line options for attaching MCP servers."""

import argparse
import logging
from contextlib import AbstractAsyncContextManager

from toolwire.mcp import Toolset, connect, parse_server, read_config

_DISCARD = logging.NullHandler()


def add_server_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--mcp` and `--mcp-config`, each of which gives a list."""
    parser.add_argument(
        "--mcp",
        action="append",
        default=[],
        metavar="COMMAND|URL",
        help="an MCP server: a quoted command to start, or a streamable HTTP URL; repeatable",
    )
    parser.add_argument(
        "--mcp-config",
        action="append",
        default=[],
        metavar="FILE",
        help="a JSON file of mcpServers, whose tools are named SERVER_TOOL; repeatable",
    )


def open_servers(args: argparse.Namespace) -> AbstractAsyncContextManager[Toolset]:
    """The tools of every server named. If there are none, the `mcp` extra is not needed."""
    # With no handler, Python prints the SDK's log, which has a traceback for each odd message.
    logging.getLogger("mcp").addHandler(_DISCARD)
    return connect(*map(parse_server, args.mcp), *map(read_config, args.mcp_config))
