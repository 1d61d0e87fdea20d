"""Decides what a model is shown of a request's tools.

Goal: `defer` and `namespace` work on every provider, and the application sees the same either way.

Plan: the request keeps every tool that the policies left, and any of them may run. `draft.tools`
gets those to send: a local search hides the deferred ones that it has not found yet, and a native
one replaces the search tool. Each is then put in the target's dialect, and flattened if need be.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from attrs import evolve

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
from toolwire.prepare.policies import searches_natively
from toolwire.prepare.watching import watched_tools
from toolwire.protocols.decoding.assembler import Restore
from toolwire.protocols.encoding.adapting import valid_text
from toolwire.protocols.encoding.draft import Draft, Scope, SentTool
from toolwire.protocols.toolsets.deferring import (
    Named,
    Tools,
    with_local_search,
    with_native_search,
    without_search,
)
from toolwire.protocols.toolsets.namespaces import CallNames, flat_name, flat_tool, flatten_calls
from toolwire.providers.base import Model
from toolwire.runtime import unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools import Tool, check_names

if TYPE_CHECKING:
    from toolwire.strict import Dialect

# A tool's `options` cannot set these, or the policies would not see them.
_OWN_FIELDS = frozenset({"name", "description", "strict", "parameters", "input_schema"})


class Offered(NamedTuple):
    """What is needed to read the calls in a reply. `restorers` are by the tools' full names."""

    names: CallNames
    restorers: dict[str, Restore]


def offer_tools(
    draft: Draft, model: Model, search: ToolSearch | None, stored: Sequence[Message]
) -> Offered:
    """Fill `draft.tools`, and make the history and `tool_choice` agree with them.

    Args:
        search: The settings of the request's search tool, if it has one.
        stored: The messages before the request's, which the provider holds.
    """
    max_length = model.protocol.max_name_length
    given = watched_tools(offer_tools, draft.request.tools)
    tools, named, specs = draft.once(_sorted_out, given, max_length)
    forced = _forced_tool(draft, named, specs)

    if search and (tool := next((t for t in named if full_name(t) == search.name), None)):
        choose = with_native_search if searches_natively(model, search) else with_local_search
        tools = choose(draft, tools, tool, forced, stored)
    else:
        tools = without_search(draft, tools)
    grouped = model.target.namespaces
    draft.tools, restorers = draft.once(_definitions, tools, model, grouped)
    if not grouped:
        flatten_calls(draft, max_length)
    if forced and forced.namespace:
        name = full_name(forced) if grouped else flat_name(forced, max_length)
        draft.request = evolve(draft.request, tool_choice=ForcedTool(name))
    if draft.request.tool_choice == "required" and not (draft.tools or "tools" in draft.overrides):
        raise draft.cannot_take('tool_choice="required" without tools')
    written = extra if isinstance(extra := draft.override("tools"), list) else specs
    return Offered(CallNames.of(named, written, max_length), restorers)


def _sorted_out(
    scope: Scope, given: list[AnyTool], max_length: int
) -> tuple[Tools, list[Named], list[JsonObject]]:
    """The tools that are for this target; of those, the named ones; and the hosted ones' JSON."""
    tools = [taken for tool in given if (taken := _for_target(scope, tool))]
    named = [tool for tool in tools if not isinstance(tool, HostedTool)]
    check_names([flat_name(tool, max_length) for tool in named], max_length)
    return tools, named, [tool.spec for tool in tools if isinstance(tool, HostedTool)]


def _for_target(scope: Scope, tool: AnyTool) -> Named | HostedTool | None:
    if isinstance(tool, Tool):
        return tool
    if not isinstance(tool, HostedTool):
        return plain_tool(tool)
    if not isinstance(spec := unstructure(tool.spec), dict):
        raise RequestError("A HostedTool takes a generated model, or the tool's JSON object.")
    if tool.protocol in (None, scope.target.protocol):
        return HostedTool(spec)
    scope.warn(f"A hosted tool for {tool.protocol} was left out.")
    return None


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
    scope: Scope, tools: Tools, model: Model, grouped: bool
) -> tuple[tuple[SentTool, ...], dict[str, Restore]]:
    """The tools as they are sent, and the way back for each whose schema was converted."""
    sent: list[SentTool] = []
    restorers: dict[str, Restore] = {}
    strict = model.target.strict_tools
    for tool in tools:
        if isinstance(tool, HostedTool):
            sent.append(tool)
            continue
        one = _definition(scope, model.dialect if strict else None, tool, restorers)
        if not strict and isinstance(one, ToolDefinition):
            one = _without_strict(scope, one)
        sent.append(one if grouped else flat_tool(one, model.protocol.max_name_length))
    return tuple(sent), restorers


def _definition(
    scope: Scope, dialect: "Dialect | None", tool: Named, restorers: dict[str, Restore]
) -> ToolDefinition | FreeformTool:
    """`tool` in the target's dialect. If its schema is converted, `restorers` gets the way back."""
    if tool.options and (
        own := _OWN_FIELDS.intersection(tool.options.get(scope.target.protocol, ()))
    ):
        raise RequestError(f"Tool {full_name(tool)!r}: set {min(own)} on the tool, not in options.")
    if isinstance(tool, FreeformTool):
        return tool
    if isinstance(tool, Tool):
        definition, restore = tool.offer(dialect)
        if restore:
            restorers[full_name(tool)] = restore
    elif isinstance(tool.strict, bool | None):
        definition = tool
    else:
        raise RequestError(f"Tool {tool.name!r}: strict must be True, False or None.")
    description = definition.description and valid_text(scope, definition.description)
    if description is not definition.description:
        definition = evolve(definition, description=description)
    return definition


def _without_strict(scope: Scope, definition: ToolDefinition) -> ToolDefinition:
    if definition.strict:  # Such a target is never strict, so False needs no warning.
        scope.warn(
            f"strict=True on tool {full_name(definition)!r} was left out: "
            f"{scope.target.provider} has no per-tool strict flag for this model."
        )
    return definition if definition.strict is None else evolve(definition, strict=None)
