"""Chooses which deferred tools to send, and with which search."""

from collections.abc import Sequence
from textwrap import shorten
from typing import TypeAlias

from attrs import evolve

from toolwire.core.definitions import (
    ForcedTool,
    FreeformTool,
    HostedTool,
    Namespace,
    ToolDefinition,
    full_name,
)
from toolwire.core.messages import Message
from toolwire.protocols.encoding.draft import Draft
from toolwire.protocols.toolsets.found import drop_thinking_before, found_tools
from toolwire.protocols.toolsets.native import SEARCH_TOOLS, drop_searches
from toolwire.tools import Tool

Named: TypeAlias = Tool | ToolDefinition | FreeformTool
Tools: TypeAlias = list[Named | HostedTool]
"""A request's tools. A hosted tool's `spec` is JSON."""

# The most characters that the list of namespaces adds to a local search's description.
_MAX_LISTING_LENGTH = 2000


def with_local_search(
    draft: Draft, tools: Tools, search: Named, forced: Named | None, stored: Sequence[Message]
) -> Tools:
    """The tools without those that are yet to be found.

    Found ones come last, in the order of finding, so that the start of the prompt stays the same.
    """
    deferred = _deferred(tools, search)
    loaded = _to_load(draft, deferred, search, forced, stored, native=False)
    drop_searches(draft)
    shown: Tools = []
    for tool in tools:
        if tool is search:
            if deferred or forced is search:
                shown.append(_describing(_loaded(search), [*deferred.values()]))
        elif isinstance(tool, HostedTool) or not tool.defer:
            shown.append(tool)
    return [*shown, *loaded.values()]


def with_native_search(
    draft: Draft, tools: Tools, search: Named, forced: Named | None, stored: Sequence[Message]
) -> Tools:
    """The tools with the provider's search. Those that another search found are not deferred."""
    loaded = _to_load(draft, _deferred(tools, search), search, forced, stored, native=True)
    hosted = HostedTool(SEARCH_TOOLS[draft.target.protocol])
    tools = [hosted if tool is search else tool for tool in tools]
    tools = [t if isinstance(t, HostedTool) else loaded.get(full_name(t), t) for t in tools]
    if forced is search:
        draft.request = evolve(draft.request, tool_choice=ForcedTool(hosted.spec["type"]))
    elif draft.target.protocol == "responses" and not any(map(_is_deferred, tools)):
        tools.remove(hosted)  # OpenAI's search needs something to find.
    return tools


def without_search(draft: Draft, tools: Tools) -> Tools:
    """The tools as they are, since the application may load them in the provider's own way."""
    if not _deferred(tools):
        return tools
    if draft.target.protocol not in SEARCH_TOOLS:
        draft.warn("defer=True was left out, and the tools were sent in full: add ToolSearch().")
        return tools
    if draft.target.protocol == "responses":
        findable = any(t.spec.get("type") == "tool_search" for t in tools if type(t) is HostedTool)
    else:  # Any tool's result can load others.
        findable = not all(map(_is_deferred, tools))
    if not findable:
        draft.warn("Nothing can find the tools that have defer=True: add ToolSearch().")
    return tools


def _deferred(tools: Tools, search: Named | None = None) -> dict[str, Named]:
    named = (tool for tool in tools if not isinstance(tool, HostedTool) and tool is not search)
    return {full_name(tool): tool for tool in named if tool.defer}


def _is_deferred(tool: Named | HostedTool) -> bool:
    if not isinstance(tool, HostedTool):
        return tool.defer
    members = tool.spec.get("tools") if tool.spec.get("type") == "namespace" else None
    specs = members if members and isinstance(members, list) else [tool.spec]
    return any(isinstance(spec, dict) and spec.get("defer_loading") for spec in specs)


def _to_load(
    draft: Draft,
    deferred: dict[str, Named],
    search: Named,
    forced: Named | None,
    stored: Sequence[Message],
    *,
    native: bool,
) -> dict[str, Named]:
    """The deferred tools that this request must show in full, by their full names."""
    found = found_tools(draft, stored, deferred, search.name)
    places = {name: how.place for name, how in found.items() if not (native and how.native)}
    if places:
        drop_thinking_before(draft, max(places.values()) + 1 - len(stored))
    names = [*places, full_name(forced)] if forced and full_name(forced) in deferred else places
    return {name: _loaded(deferred[name]) for name in names}


def _loaded(tool: Named) -> Named:
    return evolve(tool, defer=False) if tool.defer else tool


def _describing(search: Named, deferred: list[Named]) -> Named:
    """`search`, saying which namespaces it covers, so that the model knows when to use it."""
    groups: dict[str, str | None] = {}
    for namespace in filter(None, (tool.namespace for tool in deferred)):
        about = namespace.description if isinstance(namespace, Namespace) else None
        groups[str(namespace)] = groups.get(str(namespace)) or about
    if not groups:
        return search
    listing = "\n".join([f"{name}: {about}" if about else name for name, about in groups.items()])
    if len(listing) > _MAX_LISTING_LENGTH:
        listing = shorten(", ".join(groups), _MAX_LISTING_LENGTH)
    return evolve(search, description=f"{search.description} There are tools for:\n{listing}")
