"""Chooses which deferred tools to send, and with which search.

Which tools the model has found is read from the conversation. Nothing else records it, so it holds
after a resume, an import or a move to another provider.
"""

from collections.abc import Collection, Iterator, Sequence
from textwrap import shorten
from typing import NamedTuple

from attrs import evolve

from toolwire.core.definitions import (
    ForcedTool,
    HostedTool,
    Namespace,
    ToolSearch,
    full_name,
)
from toolwire.core.derived import derived
from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Part, Reasoning, Replay, ToolCall, ToolResult
from toolwire.prepare.offering import Named, Tools
from toolwire.prepare.policies import searches_natively
from toolwire.protocols.base import NativeSearch
from toolwire.protocols.encoding.draft import Draft
from toolwire.protocols.history.adapting import repaired
from toolwire.protocols.history.replay import is_for, loaded_by
from toolwire.providers.models import Model
from toolwire.tools.search import names_in

# The most characters that the list of namespaces adds to a local search's description.
_MAX_LISTING_LENGTH = 2000


def choose_tools(
    draft: Draft,
    model: Model,
    tools: Tools,
    settings: ToolSearch | None,
    forced: Named | None,
    stored: Sequence[Message],
) -> Tools:
    """The tools to send. `settings` are those of the request's search, if it has one."""
    native = model.protocol.search() if model.protocol.search else None
    named = (tool for tool in tools if not isinstance(tool, HostedTool))
    search = settings and next((tool for tool in named if full_name(tool) == settings.name), None)
    if not (settings and search):
        _warn_if_unfindable(draft, tools, native)
        return tools
    if native and searches_natively(model, settings):
        return _with_native_search(draft, tools, search, forced, stored, native)
    shown = _with_local_search(draft, tools, search, forced, stored)
    if native:
        _drop_searches(draft, native)
    return shown


def _with_local_search(
    draft: Draft, tools: Tools, search: Named, forced: Named | None, stored: Sequence[Message]
) -> Tools:
    """The tools without those that are yet to be found.

    Found ones come last, in the order of finding, so that the start of the prompt stays the same.
    """
    deferred = _deferred(tools, search)
    loaded = _to_load(draft, deferred, search, forced, stored, native=False)
    shown: Tools = []
    for tool in tools:
        if tool is search:
            if deferred or forced is search:
                shown.append(_describing(_loaded(search), [*deferred.values()]))
        elif isinstance(tool, HostedTool) or not tool.defer:
            shown.append(tool)
    return [*shown, *loaded.values()]


def _with_native_search(
    draft: Draft,
    tools: Tools,
    search: Named,
    forced: Named | None,
    stored: Sequence[Message],
    native: NativeSearch,
) -> Tools:
    """The tools with the provider's search. Those that another search found are not deferred."""
    loaded = _to_load(draft, _deferred(tools, search), search, forced, stored, native=True)
    hosted = native.tool
    tools = [hosted if tool is search else tool for tool in tools]
    tools = [t if isinstance(t, HostedTool) else loaded.get(full_name(t), t) for t in tools]
    if forced is search:
        draft.request = evolve(draft.request, tool_choice=ForcedTool(hosted.spec["type"]))
    elif native.needs_deferred and not any(map(_is_deferred, tools)):
        tools.remove(hosted)
    return tools


def _warn_if_unfindable(draft: Draft, tools: Tools, native: NativeSearch | None) -> None:
    """With no search of ours, the application may load deferred tools in the provider's own way."""
    if not _deferred(tools):
        return
    if not native:
        draft.warn("defer=True was left out, and the tools were sent in full: add ToolSearch().")
    elif not any(native.can_load(tool) for tool in tools if not _is_deferred(tool)):
        draft.warn("Nothing can find the tools that have defer=True: add ToolSearch().")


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
    found = _found_tools(draft, stored, deferred, search.name)
    places = {name: how.place for name, how in found.items() if not (native and how.native)}
    if places:
        _drop_thinking_before(draft, max(places.values()) + 1 - len(stored))
    names = [*places, full_name(forced)] if forced and full_name(forced) in deferred else places
    return {name: _loaded(deferred[name]) for name in names}


def _loaded(tool: Named) -> Named:
    return derived(tool, _not_deferred) if tool.defer else tool


def _not_deferred(tool: Named) -> Named:
    return evolve(tool, defer=False)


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
    return derived(search, _with_listing, listing)


def _with_listing(search: Named, listing: str) -> Named:
    return evolve(search, description=f"{search.description} There are tools for:\n{listing}")


# The history


class _Finding(NamedTuple):
    """How a tool was first found.

    Attributes:
        place: The index of the message, counting from the first that the provider stores.
        native: The target's own search loaded it, and so has its definition already.
    """

    place: int
    native: bool


def _found_tools(
    draft: Draft, stored: Sequence[Message], deferred: Collection[str], search_name: str
) -> dict[str, _Finding]:
    """Those of `deferred` that a search found or the model called, in that order, by full name."""
    found: dict[str, _Finding] = {}
    for place, message in enumerate([*stored, *draft.messages]):
        for part in message.parts:
            for name, source in _mentions(part, search_name):
                if name in deferred and name not in found:
                    found[name] = _Finding(
                        place, source is not None and is_for(draft.target, source)
                    )
    return found


def _mentions(part: Part, search_name: str) -> Iterator[tuple[str, Replay | None]]:
    """The tools that `part` shows to be found, each with the provider's record of loading it."""
    if isinstance(part, ToolResult):
        if part.name == search_name:
            yield from ((name, None) for name in names_in(part))
        for content in part.content:
            yield from _mentions(content, search_name)
    elif isinstance(part, ToolCall):
        # OpenAI names a namespace for a tool that it has loaded, perhaps in history that it stores.
        loaded = part.replay and part.replay.data.get("namespace")
        yield full_name(part), part.replay if loaded else None
    elif part.replay:
        yield from ((name, part.replay) for name in loaded_by(part.replay))


def _drop_thinking_before(draft: Draft, end: int) -> None:
    """Drop bound thinking from the messages before `end`, where the list of tools last changed."""
    if not draft.target.profile.binds_thinking or end <= 0:
        return
    earlier = []
    for message in draft.messages[:end]:
        parts = [part for part in message.parts if not isinstance(part, Reasoning)]
        if len(parts) < len(message.parts):
            draft.warn(
                "Thinking from before a tool was found was left out: it is bound to the old tools."
            )
        earlier += [repaired(parts, message)] if parts else []
    draft.messages[:end] = earlier


def _drop_searches(draft: Draft, native: NativeSearch) -> None:
    """Take the provider's searches out of the history, for a request that searches locally."""

    def is_search(part: Part) -> bool:
        return (
            isinstance(part, HostedItem) and is_for(draft.target, part.replay) and native.made(part)
        )

    messages = []
    for message in draft.messages:
        if message.role != "assistant" or not any(map(is_search, message.parts)):
            messages.append(message)
            continue
        draft.warn(
            "The provider's tool searches were left out of the history: this search is local."
        )
        if parts := native.mend([part for part in message.parts if not is_search(part)]):
            messages.append(repaired(parts, message))
    draft.messages = messages
