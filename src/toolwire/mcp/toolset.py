"""The tools of connected servers, and keeping them up to date."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from attrs import evolve, fields

from toolwire.core import checks
from toolwire.core.definitions import full_name
from toolwire.errors import ToolwireError
from toolwire.mcp.tools import Listed, ToolMaker
from toolwire.tools import Tool

if TYPE_CHECKING:
    from toolwire.loop import NextStep
    from toolwire.mcp.connection import Connection

log = logging.getLogger("toolwire")


class Toolset(list[Tool]):
    """The list of tools that `connect` yields."""

    def __init__(self, connections: Sequence[Connection], maker: ToolMaker, prefix: str) -> None:
        self._connections, self._maker, self._prefix = connections, maker, prefix
        self._refreshing = asyncio.Lock()
        self._listed = self._make()
        super().__init__(self._listed)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # Connections cannot be copied, so a copy is a plain list.

    @property
    def instructions(self) -> dict[str, str]:
        """What servers say about using their tools, by their `label`. No model is sent it."""
        found: dict[str, list[str]] = {}
        for connection in self._connections:
            if connection.instructions:
                found.setdefault(connection.server.label, []).append(connection.instructions)
        return {label: "\n\n".join(texts) for label, texts in found.items()}

    async def refresh(self) -> None:
        """Update this list from the servers that announced a change, or were reconnected.

        If one cannot be listed, its tools stay as they were, and a warning is logged.
        """
        async with self._refreshing:
            await asyncio.gather(*map(_refresh, self._connections))
            before, self._listed = self._listed, self._make()
            if self._listed != before:
                self[:] = _updated(self, _by_name(before), _by_name(self._listed))

    def _make(self) -> list[Tool]:
        listed = []
        for connection in self._connections:
            name = connection.server.name
            prefix = f"{self._prefix}{name}_" if name else self._prefix
            listed += [Listed(connection, tool, prefix) for tool in connection.tools]
        return self._maker.make(listed)


def follow_changes(tools: Toolset) -> Callable[[NextStep], Awaitable[NextStep | None]]:
    """A `before_step` hook that adds, updates and removes a run's tools as their servers do.

    Only changes since the hook was made are applied, so a tool that the request left out stays out.
    Make one for each run.
    """
    checks.argument("follow_changes", "tools", tools, Toolset, "the list that connect yields")
    seen = _by_name(tools._listed)

    async def follow(step: NextStep) -> NextStep | None:
        nonlocal seen
        await tools.refresh()
        before, seen = seen, _by_name(tools._listed)
        if before == seen:
            return None
        return step.with_request(tools=_updated(step.request.tools, before, seen))

    return follow


async def _refresh(connection: Connection) -> None:
    try:
        await connection.refresh()
    except ToolwireError as error:
        log.warning("An MCP server's tools were not refreshed: %r", str(error))


def _by_name(tools: Sequence[Tool]) -> dict[str, Tool]:
    return {full_name(tool): tool for tool in tools}


def _updated(offered: Sequence[Any], before: dict[str, Tool], after: dict[str, Tool]) -> list[Any]:
    """`offered`, with the difference between two listings applied."""
    result = []
    for tool in offered:
        name = full_name(tool) if isinstance(tool, Tool) else ""
        # The application's own tools stay, even under a name that a server also uses.
        is_listed = name in before and tool.function == before[name].function
        if not is_listed or before[name] is after.get(name):
            result.append(tool)
        elif name in after:
            result.append(_with_edits(after[name], before[name], tool))
    taken = {*before, *(full_name(tool) for tool in offered if hasattr(tool, "name"))}
    return result + [tool for name, tool in after.items() if name not in taken]


def _with_edits(new: Tool, old: Tool, edited: Tool) -> Tool:
    """`new`, with the caller's changes to `old`, which a server must not be able to undo."""
    names = (each.name for each in fields(Tool) if not each.name.startswith("_"))
    edits = {n: getattr(edited, n) for n in names if getattr(edited, n) != getattr(old, n)}
    return evolve(new, **edits) if edits else new
