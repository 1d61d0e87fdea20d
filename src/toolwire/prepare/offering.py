"""Decides what a model is shown of a request's tools.

Goal: `defer` and `namespace` work on every provider, and the application sees the same either way.

Plan: the request keeps every tool that the policies left, and any of them may run. `draft.tools`
gets those to send: a local search hides the deferred ones that it has not found yet, and a native
one replaces the search tool. Each is then put in the target's dialect, and flattened if need be.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple, TypeAlias

from attrs import define, evolve

from toolwire.core.definitions import (
    AnyTool,
    ForcedTool,
    FreeformTool,
    HostedTool,
    ToolDefinition,
    ToolSearch,
    full_name,
    plain_tool,
)
from toolwire.core.messages import Message
from toolwire.errors import RequestError
from toolwire.protocols.decoding.assembler import Restore
from toolwire.protocols.encoding.draft import Draft, Scope, SentTool, Trait
from toolwire.protocols.encoding.writing import shared_key
from toolwire.protocols.history.adapting import valid_text
from toolwire.protocols.names import CallNames, flat_name, flat_tool
from toolwire.providers.models import Model
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools import Tool, check_names

Named: TypeAlias = Tool | ToolDefinition | FreeformTool
Tools: TypeAlias = list[Named | HostedTool]

# A tool's `options` cannot set these, or the policies would not see them.
_OWN_FIELDS = frozenset({"name", "description", "strict", "parameters", "input_schema"})

_check_names = lru_cache(maxsize=64)(check_names)


class Offered(NamedTuple):
    """What is needed to read the calls in a reply. `restorers` are by the tools' full names."""

    names: CallNames
    restorers: dict[str, Restore]


@define(eq=False, repr=False)
class _Adapted:
    """A tool's cached adaptation to a target. `sent` is `None` if it needs no change."""

    key: object
    sent: ToolDefinition | FreeformTool | None
    restore: Restore | None
    traits: tuple[Trait, ...]
    warnings: tuple[str, ...]


def offer_tools(
    draft: Draft, model: Model, search: ToolSearch | None, stored: Sequence[Message]
) -> Offered:
    """Fill `draft.tools`, and make the history and `tool_choice` agree with them.

    Args:
        search: The settings of the request's search tool, if it has one.
        stored: The messages before the request's, which the provider holds.
    """
    max_length = model.protocol.max_name_length
    tools, named, specs = _sort_out(draft, draft.request.tools)
    flat_names = [flat_name(tool, max_length) if tool.namespace else tool.name for tool in named]
    _check_names(tuple(flat_names), max_length)
    forced = _forced_tool(draft, named, specs)
    if search or any(map(attrgetter("defer"), named)):
        from toolwire.prepare.search import choose_tools

        tools = choose_tools(draft, model, tools, search, forced, stored)
    draft.tools, restorers = _definitions(draft, tools, max_length)
    if forced and forced.namespace:
        name = full_name(forced) if draft.target.namespaces else flat_name(forced, max_length)
        draft.request = evolve(draft.request, tool_choice=ForcedTool(name))
    if draft.request.tool_choice == "required" and not (draft.tools or "tools" in draft.overrides):
        raise draft.cannot_take('tool_choice="required" without tools')
    written = extra if isinstance(extra := draft.override("tools"), list) else specs
    return Offered(CallNames.of(named, written, max_length), restorers)


def _sort_out(
    draft: Draft, given: Sequence[AnyTool]
) -> tuple[Tools, list[Named], list[JsonObject]]:
    """The tools for this target: all of them, the application's own, and the hosted ones' JSON."""
    tools: Tools = []
    named: list[Named] = []
    specs: list[JsonObject] = []
    for tool in given:
        if isinstance(tool, Tool):
            named.append(tool)
            tools.append(tool)
        elif not isinstance(tool, HostedTool):
            named.append(one := plain_tool(tool))
            tools.append(one)
        elif not isinstance(tool.spec, dict):
            raise RequestError("A HostedTool takes a generated model, or the tool's JSON object.")
        elif tool.protocol in (None, draft.target.protocol):
            draft.traits.add("hosted_tool")
            specs.append(tool.spec)
            tools.append(tool)
        else:
            draft.warn(f"A hosted tool for {tool.protocol} was left out.")
    return tools, named, specs


def _forced_tool(draft: Draft, named: list[Named], specs: list[JsonObject]) -> Named | None:
    """The tool that must be called, unless it is a hosted one."""
    if not isinstance(choice := draft.request.tool_choice, ForcedTool):
        return None
    if exact := next((tool for tool in named if full_name(tool) == choice.name), None):
        return exact
    if any(choice.name in (spec.get("type"), spec.get("name")) for spec in specs):
        return None
    if len(alike := [tool for tool in named if tool.name == choice.name]) == 1:
        return alike[0]
    which = f"could be {' or '.join(map(full_name, alike))}" if alike else "is not among the tools"
    raise RequestError(f"tool_choice names {choice.name!r}, which {which}.")


def _definitions(
    draft: Draft, tools: Tools, max_length: int
) -> tuple[list[SentTool], dict[str, Restore]]:
    """The tools as they are sent, and what restores the arguments of each converted schema."""
    key = shared_key(draft.target)
    sent: list[SentTool] = []
    restorers: dict[str, Restore] = {}
    for tool in tools:
        if isinstance(tool, HostedTool):
            sent.append(tool)
            continue
        kept = getattr(tool, "_adapted", None)
        if not (kept and kept.key is key):
            kept = _adapt(Scope(draft.target), tool, max_length, key)
            object.__setattr__(tool, "_adapted", kept)
        sent.append(kept.sent or tool)  # type: ignore[arg-type]
        if kept.restore:
            restorers[full_name(tool)] = kept.restore
        if kept.traits:
            draft.traits.update(kept.traits)
        if kept.warnings:
            draft.warn(*kept.warnings)
    return sent, restorers


def _adapt(scope: Scope, tool: Named, max_length: int, key: object) -> _Adapted:
    sent, restore = _definition(scope, tool)
    if not scope.target.strict_tools and isinstance(sent, ToolDefinition):
        sent = _without_strict(scope, sent)
    if not scope.target.namespaces:
        sent = flat_tool(sent, max_length)
    traits = tuple(_traits(sent))
    return _Adapted(key, None if sent is tool else sent, restore, traits, scope.take_warnings())


def _traits(tool: ToolDefinition | FreeformTool) -> Iterator[Trait]:
    if isinstance(tool, FreeformTool):
        yield "freeform_tool"
    elif tool.strict:
        yield "strict_tool"
    if tool.defer:
        yield "deferred_tool"
    if tool.namespace:
        yield "namespaced_tool"


def _definition(scope: Scope, tool: Named) -> tuple[ToolDefinition | FreeformTool, Restore | None]:
    """`tool` in the target's dialect, and what restores its arguments if it was converted."""
    if tool.options and (
        own := _OWN_FIELDS.intersection(tool.options.get(scope.target.protocol, ()))
    ):
        raise RequestError(f"Tool {full_name(tool)!r}: set {min(own)} on the tool, not in options.")
    if isinstance(tool, FreeformTool):
        return tool, None
    dialect = scope.target.dialect if scope.target.strict_tools else None
    definition, restore = tool.offer(dialect) if isinstance(tool, Tool) else (tool, None)
    description = definition.description and valid_text(scope, definition.description)
    if description is not definition.description:
        definition = evolve(definition, description=description)
    return definition, restore


def _without_strict(scope: Scope, definition: ToolDefinition) -> ToolDefinition:
    if definition.strict:  # Such a target is never strict, so False needs no warning.
        scope.warn(
            f"strict=True on tool {full_name(definition)!r} was left out: "
            f"{scope.target.provider} has no per-tool strict flag for this model."
        )
    return definition if definition.strict is None else evolve(definition, strict=None)
