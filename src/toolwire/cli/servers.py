"""The command-line options for attaching MCP servers."""

import argparse
import logging
import os
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from attrs import evolve

from toolwire.extras import needs_extra
from toolwire.mcp import HttpServer, Toolset, connect, parse_server
from toolwire.mcp.config import read_entries

_DISCARD = logging.NullHandler()


def add_server_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--mcp` and `--mcp-config`, each of which gives a list."""
    parser.add_argument(
        "--mcp",
        action="append",
        default=[],
        metavar="COMMAND|URL",
        help="an MCP server: a quoted command to start, or a URL; repeatable",
    )
    parser.add_argument(
        "--mcp-config",
        action="append",
        default=[],
        metavar="FILE",
        help="an MCP client's JSON or TOML file, whose tools are named SERVER_TOOL; repeatable",
    )


def open_servers(
    args: argparse.Namespace, *, sign_in: bool, **options: Any
) -> AbstractAsyncContextManager[Toolset]:
    """The tools of every server named. If there are none, the `mcp` extra is not needed.

    Args:
        sign_in: Open the browser for a server that asks for OAuth.
    """
    # With no handler, Python prints the SDK's log, which has a traceback for each odd message.
    logging.getLogger("mcp").addHandler(_DISCARD)
    entries: list[Any] = [*map(parse_server, args.mcp)]
    entries += [entry for path in args.mcp_config for entry in read_entries(path)]
    if sign_in and any(map(_may_use_oauth, entries)):
        auth = _browser_auth()
        entries = [evolve(each, auth=auth) if _may_use_oauth(each) else each for each in entries]
    return connect(entries, **options)


def _may_use_oauth(entry: object) -> bool:
    if not isinstance(entry, HttpServer):
        return False
    has_password = "@" in urlsplit(entry.url).netloc
    return not has_password and "authorization" not in map(str.lower, entry.headers)


def _browser_auth() -> Any:
    """Signs in through the browser, and keeps the tokens in a file that only this user can read."""
    with needs_extra("mcp"):
        from mcp.client.oauth import BrowserAuth, FileOAuthStore, StoreKey

    state = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.local/state"
    folder = Path(state, "toolwire").expanduser()

    class Store(FileOAuthStore):
        async def get(self, key: StoreKey) -> str | None:
            # Reading would create the file, even for a server that never asks for a sign-in.
            return await super().get(key) if folder.exists() else None

    return BrowserAuth("toolwire", store=Store(folder, encryption_key=None))
