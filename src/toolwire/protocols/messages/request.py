"""Builds the request body for Messages."""

from functools import lru_cache
from urllib.parse import quote

from toolwire.core.definitions import ForcedTool, FreeformTool, HostedTool, ToolDefinition
from toolwire.core.parts import (
    CacheHint,
)
from toolwire.protocols.base import Lowered
from toolwire.protocols.encoding.caching import MAX_CACHE_HINTS, place_cache_hints
from toolwire.protocols.encoding.claude import Claude, Thinking, claude, max_tokens, plan_thinking
from toolwire.protocols.encoding.draft import Draft, given
from toolwire.protocols.messages import Quirk
from toolwire.protocols.messages.rules import adapt_turns
from toolwire.protocols.messages.turns import cache_control, text_block, turns
from toolwire.runtime import UNSET, Unknown, Unset, jsonio, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict import check_tools
from toolwire.wire import anthropic_messages as wire

OPTIONS = wire.MessagesOptions

# Later API versions reject the sampling settings for every model.
_HEADERS = {"anthropic-version": "2023-06-01"}
_VERTEX_VERSION = "vertex-2023-10-16"


def lower(draft: Draft) -> Lowered:
    """The body of `POST /messages`."""
    request, model = draft.request, claude(draft.target.model)
    draft.leave_out("seed", "prompt_cache_key", "store")
    options: JsonObject = (
        unstructure(request.options) if isinstance(request.options, OPTIONS) else {}
    )
    container = adapt_turns(draft, model)
    # Any `cache_control` in the options or in a hosted tool counts towards the limit.
    written = [options, *(_spec(tool) for tool in draft.tools)]
    place_cache_hints(draft, max(0, MAX_CACHE_HINTS - sum("cache_control" in w for w in written)))
    if model:
        _check_strict_budgets(draft)
    thinking, chosen = plan_thinking(draft, model), options.get("thinking") or {}
    if chosen.get("type", thinking.type) != thinking.type:
        thinking = Thinking(effort=thinking.effort)
    body = wire.CreateMessage(
        model=draft.target.model,
        max_tokens=max_tokens(draft, model, chosen.get("budget_tokens", thinking.budget_tokens)),
        system=[text_block(text) for text in draft.system] or UNSET,
        messages=list(turns(draft)),
        tools=_tools(draft) or UNSET,
        tool_choice=_tool_choice(draft),
        output_config=_output_config(draft, thinking),
        stop_sequences=list(request.stop) or UNSET,
        stream=draft.stream or UNSET,
    )
    _sample(draft, model, body)
    if thinking.type:
        budget = given(thinking.budget_tokens)
        body.thinking = wire.ThinkingOptions(type=thinking.type, budget_tokens=budget)
    # If the options give `container` as an object, send an object so that the two merge.
    if container:
        merges = isinstance(options.get("container"), dict)
        body.container = {"id": container} if merges else container
    if Quirk.VERTEX not in draft.target.quirks:
        return Lowered("/messages", body, _HEADERS)
    body.model, body.anthropic_version = UNSET, _VERTEX_VERSION
    method = "streamRawPredict" if draft.stream else "rawPredict"
    return Lowered(f"/models/{quote(draft.target.model, safe='@')}:{method}", body, _HEADERS)


def _sample(draft: Draft, model: Claude | None, body: wire.CreateMessage) -> None:
    for name in ("temperature", "top_p", "top_k"):
        if (value := getattr(draft.request, name)) is None:
            continue
        if model is None or model.takes_sampling:
            setattr(body, name, value)
        else:
            draft.warn(f"{name} was left out: {draft.target.model} refuses it.")


# Tools and output


def _spec(tool: object) -> JsonObject:
    return tool.spec if isinstance(tool, HostedTool) else {}


def _tools(draft: Draft) -> list[wire.Tool]:
    # Deferred tools are not part of the cached prefix, and cannot carry a cache hint.
    loaded = [tool for tool in draft.tools if not _spec(tool).get("defer_loading")]
    last = loaded[-1] if loaded else None
    return [_tool(draft, tool, draft.cache_tools if tool is last else None) for tool in draft.tools]


def _tool(
    draft: Draft, tool: ToolDefinition | FreeformTool | HostedTool, hint: CacheHint | None
) -> wire.Tool:
    if isinstance(tool, ToolDefinition):
        return wire.FunctionTool(
            name=tool.name,
            description=given(tool.description),
            input_schema=tool.input_schema,
            strict=given(tool.strict),
            cache_control=cache_control(hint),
        )
    if isinstance(tool, FreeformTool):
        raise draft.cannot_take(f"the freeform tool {tool.name!r}; give it a string parameter")
    return Unknown(unstructure({"cache_control": cache_control(hint), **_spec(tool)}))


def _check_strict_budgets(draft: Draft) -> None:
    tools = [tool for tool in draft.tools if isinstance(tool, ToolDefinition) and tool.strict]
    if tools:
        for warning in _over_budget(jsonio.dumps({t.name: t.input_schema for t in tools})):
            draft.warn(warning)


@lru_cache(maxsize=16)
def _over_budget(schemas: bytes) -> tuple[str, ...]:
    """Warnings for request-wide strict limits. Cached by JSON text, as the check is slow."""
    tools = [ToolDefinition(name, None, s, True) for name, s in jsonio.loads(schemas).items()]
    shared = [violation for violation in check_tools(tools, "anthropic") if violation.tool is None]
    return tuple(f"The request has {found.message}. {found.remedy}." for found in shared)


def _tool_choice(draft: Draft) -> wire.ToolChoice | Unset:
    choice, parallel = draft.request.tool_choice, draft.request.parallel_tool_calls
    serial = UNSET if parallel is None else not parallel
    if isinstance(choice, ForcedTool):
        return wire.ToolChoice(
            type="tool", name=_tool_name(draft, choice), disable_parallel_tool_use=serial
        )
    if choice == "required":
        return wire.ToolChoice(type="any", disable_parallel_tool_use=serial)
    # The API rejects `tool_choice` without tools.
    if not draft.tools or (choice is None and parallel is None):
        return UNSET
    if choice == "none":
        return wire.ToolChoice(type="none")
    return wire.ToolChoice(type="auto", disable_parallel_tool_use=serial)


def _tool_name(draft: Draft, choice: ForcedTool) -> str:
    """The name to force. The caller may give a hosted tool's type, but the API needs its name."""
    names = {spec.get("type"): spec.get("name") for spec in map(_spec, draft.tools)}
    own = any(getattr(tool, "name", None) == choice.name for tool in draft.tools)
    return choice.name if own else names.get(choice.name) or choice.name


def _output_config(draft: Draft, thinking: Thinking) -> wire.OutputConfig | Unset:
    config = wire.OutputConfig(effort=given(thinking.effort))
    if (output := draft.output) is None:
        return config if thinking.effort else UNSET
    if output.strict is False:
        draft.warn("strict=False on the output was left out: Messages always enforces its schema.")
    described = {"description": output.description} if output.description else {}
    config.format = wire.JsonSchemaFormat(schema=output.schema | described)
    return config
