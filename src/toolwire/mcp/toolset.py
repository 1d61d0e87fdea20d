"""`connect`, the `Toolset` that it yields, and keeping that up to date."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import compress, count
from typing import TYPE_CHECKING, Any, TypeAlias

from attrs import evolve, fields

from toolwire.core import checks
from toolwire.core.definitions import Namespace, full_name
from toolwire.core.messages import Message
from toolwire.core.parts import Content
from toolwire.driver.agent import Agent
from toolwire.errors import RequestError, ToolwireError
from toolwire.extras import needs_extra
from toolwire.loop.state import LASTING
from toolwire.mcp import resources
from toolwire.mcp.config import Broken, read_entries
from toolwire.mcp.questions import Elicit
from toolwire.mcp.resources import Prompt, Resource
from toolwire.mcp.servers import Server, StdioServer, parse_server, to_word
from toolwire.mcp.tools import Listed, ToolMaker
from toolwire.runtime.limits import Limits, check_amount
from toolwire.tools import Tool

if TYPE_CHECKING:
    from toolwire.loop import NextStep
    from toolwire.mcp.connection import Connection

log = logging.getLogger("toolwire")

# In a step's notes, followed by the agent's name: the tools that were listed at its last step.
_LISTED = f"{LASTING}mcp.listed"


ServerSpec: TypeAlias = (
    str | Server | os.PathLike[str] | Mapping[str, Any] | Iterable[str] | Iterable[Server]
)


def connect(
    *targets: ServerSpec,
    prefix: str = "",
    strict: bool | None = None,
    defer: bool = False,
    namespace: str | Namespace | None = None,
    adjust: Callable[[Tool], Tool | None] | None = None,
    timeout: float | None = 60,
    reconnect_timeout: float = 5,
    limits: Limits | None = None,
    elicit: Elicit | None = None,
    skip_broken: bool = False,
) -> AbstractAsyncContextManager[Toolset]:
    """Connect to MCP servers, concurrently, and yield their tools. Leaving the block stops them.

    Args:
        targets: Each a URL, a command as a string or as a list of words, a `Server` or a list of
            them, or a client's configuration as a `Path` or a dict.
        prefix: Prepended to each tool's name, with no separator added.
        strict: Set on every tool, as are `defer` and `namespace`. Schemas stay as published.
        adjust: Returns each tool as it is to be offered, or `None` to leave it out. It also sees
            the tools that are listed later.
        timeout: Seconds for a server to start and list its tools.
        reconnect_timeout: Seconds that a call waits for an HTTP server that is down.
        limits: `max_event_bytes` bounds each message from a server.
        elicit: Answers a server's `Question`, sync or async. A form's values or `True` accepts,
            `False` declines and `None` cancels. No timeout runs meanwhile.
        skip_broken: Go on without a server that cannot be used, and put its error in `failures`.

    Raises:
        SignInRequiredError: The user must open a link before a server lists its tools.
        ConfigurationError: The target is malformed, or its program cannot be started.
        TransportError: A server did not answer, or stopped.
    """
    entries = [entry for target in targets for entry in _entries(target)]
    check_amount("reconnect_timeout", reconnect_timeout, "seconds")
    if timeout is not None:
        check_amount("timeout", timeout, "seconds")
    checks.argument("connect", "limits", limits, Limits | None, "a Limits or None")
    checks.argument("connect", "prefix", prefix, str, "a string")
    checks.argument("connect", "elicit", elicit, Callable | None, "a function or None")
    checks.flags("connect", skip_broken=skip_broken)
    maker = ToolMaker(strict, defer, namespace, adjust)
    servers = [entry for entry in entries if not isinstance(entry, Broken)]
    failures: dict[str, ToolwireError] = {}

    def leave_out(label: str, error: ToolwireError) -> None:
        if not skip_broken:
            raise error
        log.warning("An MCP server was left out: %r", str(error))
        failures[label] = error

    async def start(connection: Connection) -> bool:
        try:
            await connection.start()
        except ToolwireError as error:
            connection.close()
            leave_out(connection.server.label, error)
            return False
        return True

    @asynccontextmanager
    async def connected() -> AsyncIterator[Toolset]:
        for entry in entries:
            if isinstance(entry, Broken):
                leave_out(*entry)
        if not servers:
            yield Toolset([], maker, prefix, failures)
            return
        with needs_extra("mcp"):
            import mcp  # noqa: F401

            from toolwire.mcp.connection import Connection
            from toolwire.mcp.session import Settings
        settings = Settings(limits or Limits(), timeout, reconnect_timeout, elicit)
        connections = [Connection(server, settings) for server in servers]
        if skip_broken:  # A name that servers share goes to the first of them that works.
            unnamed = count(1)
            maker.origins = {each: each.server.name or f"#{next(unnamed)}" for each in connections}
        starts = [asyncio.create_task(start(connection)) for connection in connections]
        try:
            working = list(compress(connections, await asyncio.gather(*starts)))
            yield Toolset(working, maker, prefix, failures)
        finally:
            for task in starts:
                task.cancel()
            await asyncio.wait([*starts, *(task for each in connections for task in each.close())])

    return connected()


def _entries(target: ServerSpec) -> Sequence[Server | Broken]:
    if isinstance(target, str):
        is_file = target.endswith((".json", ".jsonc", ".toml")) and os.path.isfile(target)
        return read_entries(target) if is_file else [parse_server(target)]
    if isinstance(target, os.PathLike | Mapping):
        return read_entries(target)
    items = list(target) if isinstance(target, Iterable) else [target]
    words = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
    servers = [item for item in items if isinstance(item, Server | Broken)]
    if len(servers) == len(items):
        return servers
    if len(words) == len(items):
        return [StdioServer(words[0], words[1:])]
    raise RequestError("connect's targets are commands, URLs, servers and configurations.")


class Toolset(list[Tool]):
    """The list of tools that `connect` yields, with its servers' resources and prompts.

    Attributes:
        failures: With `skip_broken=True`, the error of each server that was left out, by its label.
    """

    def __init__(
        self,
        connections: Sequence[Connection],
        maker: ToolMaker,
        prefix: str,
        failures: Mapping[str, ToolwireError] | None = None,
    ) -> None:
        self._connections, self._maker, self._prefix = connections, maker, prefix
        self.failures = dict(failures or {})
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
        """Update this list from the servers whose tools may have changed.

        If one cannot be listed, its tools stay as they were, and a warning is logged.
        """
        async with self._refreshing:
            await asyncio.gather(*map(_refresh, self._connections))
            before, self._listed = self._listed, self._make()
            if self._listed != before:
                self[:] = self._updated(self, known=_names(before))

    async def list_resources(self) -> list[Resource]:
        """The resources of every server, templates included."""
        listed = await asyncio.gather(*map(resources.list_resources, self._connections))
        return [resource for each in listed for resource in each]

    async def read_resource(
        self, resource: Resource | str, *, server: str | None = None
    ) -> list[Content]:
        """A resource's content, as parts for a message.

        Args:
            resource: One from `list_resources`, or a URI.
            server: For a URI, the label of the server to ask, if several might have it.
        """
        checks.argument("read_resource", "resource", resource, Resource | str, "a Resource or URI")
        if isinstance(resource, Resource) and resource.template:
            raise RequestError(f"{resource.uri} is a template. Fill it in, and pass the URI.")
        origin = await self._origin(resource, server, self.list_resources)
        return await resources.read_resource(*origin)

    async def list_prompts(self) -> list[Prompt]:
        """The prompts of every server."""
        listed = await asyncio.gather(*map(resources.list_prompts, self._connections))
        return [prompt for each in listed for prompt in each]

    async def get_prompt(
        self,
        prompt: Prompt | str,
        arguments: Mapping[str, object] | None = None,
        *,
        server: str | None = None,
    ) -> list[Message]:
        """A prompt's messages, for a request.

        Args:
            prompt: One from `list_prompts`, or a name.
            server: For a name, the label of the server to ask, if several have it.
        """
        checks.argument("get_prompt", "prompt", prompt, Prompt | str, "a Prompt or its name")
        checks.argument("get_prompt", "arguments", arguments, Mapping | None, "a dict")
        words = {k: to_word(value, f"arguments.{k}") for k, value in (arguments or {}).items()}
        connection, name = await self._origin(prompt, server, self.list_prompts)
        return await resources.get_prompt(connection, name, words)

    async def _origin(
        self,
        wanted: Resource | Prompt | str,
        server: str | None,
        listing: Callable[[], Awaitable[Sequence[Resource | Prompt]]],
    ) -> tuple[Connection, str]:
        """The one server to ask for a resource or a prompt, and its name for that."""
        checks.argument("Toolset", "server", server, str | None, "a server's label")
        if not isinstance(wanted, str):
            return wanted._origin
        found = [each for each in self._connections if server in (None, each.server.label)]
        if len(found) > 1:
            origins = [each._origin for each in await listing()]
            found = [each for each in found if (each, wanted) in origins]
        if len(found) != 1:
            labels = ", ".join(each.server.label for each in self._connections) or "none"
            raise RequestError(f"Pass server=, to say which has {wanted!r}. The servers: {labels}.")
        return found[0], wanted

    def _current(self, offered: Sequence[Any]) -> list[Any]:
        """`offered`, with our tools as they are listed now, less those that were withdrawn."""
        current = {full_name(tool): tool for tool in self._listed}
        result = []
        for tool in offered:
            old = self._maker.original_of(tool)
            new = current.get(full_name(old)) if old else None
            if old is None or new is old:
                result.append(tool)
            elif new:
                result.append(_with_edits(new, old, tool))
        return result

    def _updated(self, offered: Sequence[Any], known: set[str]) -> list[Any]:
        """`_current(offered)`, and then the listed tools that are neither offered nor `known`."""
        old = known | _names(offered)
        return self._current(offered) + [t for t in self._listed if full_name(t) not in old]

    def _make(self) -> list[Tool]:
        listed = []
        for connection in self._connections:
            name = connection.server.name
            prefix = f"{self._prefix}{name}_" if name else self._prefix
            listed += [Listed(connection, tool, prefix) for tool in connection.tools]
        return self._maker.make(listed)


def follow_changes(tools: Toolset) -> Callable[[NextStep], Awaitable[NextStep | None]]:
    """A `before_step` hook that adds, updates and removes a run's tools as their servers do.

    A tool that was listed when the hook was made, and that the agent left out, stays out.
    """
    checks.argument("follow_changes", "tools", tools, Toolset, "the list that connect yields")
    known = _names(tools._listed)

    async def follow(step: NextStep) -> NextStep | None:
        await tools.refresh()
        agent = step._agent or Agent(step.model, evolve(step.request, messages=()))
        own, key = agent.request.tools, f"{_LISTED} {agent.name}"
        # A tool is added only at the step where it appears, so that another hook can take it out.
        before = set(step.notes.get(key, _names(own)))
        wanted = tools._updated(own, known)
        appeared = [t for t in wanted if tools._maker.original_of(t) and full_name(t) not in before]
        offered = tools._current(step.request.tools)
        taken = _names(offered)
        offered += [tool for tool in appeared if full_name(tool) not in taken]
        # The agent's hooks for other toolsets share the note, so their tools stay in it.
        others = [tool for tool in own if not tools._maker.original_of(tool)]
        others += [t for hook in agent._hooks() for t in getattr(hook, "live_tools", list)()]
        listed = sorted(before & _names(others) | _names(tools._listed))
        if listed == step.notes.get(key) and tuple(offered) == step.request.tools:
            return None
        return step.noting(key, listed).with_request(tools=offered)

    # A resumed run finds here, by name, the tools that this hook gave it.
    vars(follow)["live_tools"] = lambda: tools._listed
    return follow


async def _refresh(connection: Connection) -> None:
    try:
        await connection.refresh()
    except ToolwireError as error:
        log.warning("An MCP server's tools were not refreshed: %r", str(error))


def _names(tools: Iterable[Any]) -> set[str]:
    return {full_name(tool) for tool in tools if hasattr(tool, "name")}


def _with_edits(new: Tool, old: Tool, edited: Tool) -> Tool:
    """`new`, with the caller's changes to `old`, which a server must not be able to undo."""
    names = (each.name for each in fields(Tool) if not each.name.startswith("_"))
    edits = {n: getattr(edited, n) for n in names if getattr(edited, n) != getattr(old, n)}
    return evolve(new, **edits) if edits else new
