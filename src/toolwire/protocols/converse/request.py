"""Builds the request body for Converse."""

from urllib.parse import quote

from toolwire.core.definitions import (
    ForcedTool,
    FreeformTool,
    HostedTool,
    ToolDefinition,
    options_for,
)
from toolwire.core.parts import HostedItem, Part, ToolCall
from toolwire.protocols.base import Lowered
from toolwire.protocols.converse import Quirk
from toolwire.protocols.converse.rules import adapt_turns
from toolwire.protocols.converse.turns import cache_point, caches_after_tools, system_blocks, turns
from toolwire.protocols.encoding.claude import default_max_tokens, plan_thinking
from toolwire.protocols.encoding.draft import Draft, Scope, SentTool, given
from toolwire.protocols.encoding.settings import fit_settings
from toolwire.protocols.encoding.writing import (
    to_text,
    write_tools,
    written,
)
from toolwire.protocols.history.caching import MAX_CACHE_HINTS, place_cache_hints
from toolwire.runtime import UNSET, Unset, jsonio, unstructure
from toolwire.wire import bedrock_converse as wire

OPTIONS = wire.ConverseOptions

_PLACEHOLDER_TOOL = ToolDefinition(
    "unavailable",
    "No tools are available now. Never call this.",
    {"type": "object", "properties": {}},
)
_NEAREST_OF_THREE = {"minimal": "low", "xhigh": "high", "max": "high"}


def lower(draft: Draft) -> Lowered:
    """The body of `POST /model/{id}/converse` or `/converse-stream`."""
    quirks = draft.target.quirks
    fit_settings(draft)
    draft.leave_out("seed", "parallel_tool_calls", "prompt_cache_key", "store")
    adapt_turns(draft)
    place_cache_hints(draft, 0 if Quirk.NO_CACHE_POINTS in quirks else MAX_CACHE_HINTS)
    body = wire.ConverseRequest(system=system_blocks(draft) or UNSET, messages=turns(draft))
    by_level = draft.target.profile.thinking == "level"
    fields = _other_fields(draft, body) if by_level else _claude_fields(draft, body)
    _tools(draft, body, fields)
    _output_format(draft, body)
    _inference(draft, body)
    body.additional_model_request_fields = fields if unstructure(fields) else UNSET
    action = "converse-stream" if draft.stream else "converse"
    return Lowered(f"/model/{quote(draft.target.model, '', errors='replace')}/{action}", body)


# Tools and output


def _tools(draft: Draft, body: wire.ConverseRequest, fields: object) -> None:
    """Set the tool configuration.

    Converse has no tool choice "none", so the tools are omitted instead. But it rejects a history
    with tool calls unless tools are defined, so then a placeholder is sent. Claude has a choice
    "none" of its own, so it keeps the real tools, to which its thinking may be bound.
    """
    tools = write_tools(draft, _tool, draft.tools)
    if tools and draft.cache_tools:
        if caches_after_tools(draft, automatic=draft.request.cache_tools is None):
            tools.append(to_text(wire.Tool(cache_point=cache_point(draft, draft.cache_tools))))
    elif draft.cache_tools:
        draft.warn("cache_tools was left out: the request has no tools.")
    choice = draft.request.tool_choice
    if tools and choice != "none":
        body.tool_config = wire.ToolConfig(tools=written(tools), tool_choice=_tool_choice(draft))
        return
    parts = (part for message in draft.messages for part in message.parts)
    bound = tools and draft.target.profile.binds_thinking
    if not bound and not any(map(_is_tool_use, parts)):
        return
    if isinstance(fields, wire.ClaudeFields):
        fields.tool_choice = wire.ClaudeNoTools()
    else:
        tools = []
        draft.warn("A placeholder tool was added: Converse needs one once a tool has been called.")
    body.tool_config = wire.ToolConfig(tools=written(tools) or [_tool(draft, _PLACEHOLDER_TOOL)])


def _is_tool_use(part: Part) -> bool:
    hosted = isinstance(part, HostedItem) and "toolUse" in part.replay.data
    return hosted or isinstance(part, ToolCall)


def _tool(scope: Scope, tool: SentTool) -> wire.Tool:
    if isinstance(tool, FreeformTool):
        raise scope.cannot_take(f"the freeform tool {tool.name!r}")
    if isinstance(tool, HostedTool):
        return wire.Tool(extra=tool.spec)
    keyless = tool.strict is False and Quirk.NO_STRICT_FALSE in scope.target.quirks
    return wire.Tool(
        tool_spec=wire.ToolSpec(
            name=tool.name,
            description=tool.description or UNSET,  # An empty one is refused.
            input_schema=wire.InputSchema(json=tool.input_schema),
            strict=UNSET if keyless else given(tool.strict),
            extra=options_for(tool, "converse"),
        )
    )


def _tool_choice(draft: Draft) -> wire.ToolChoice | Unset:
    match draft.request.tool_choice:
        case ForcedTool(name):
            return wire.ToolChoice(tool=wire.ToolName(name=name))
        case "required":
            return wire.ToolChoice(any={})
        case "auto":
            return wire.ToolChoice(auto={})
    return UNSET


def _output_format(draft: Draft, body: wire.ConverseRequest) -> None:
    if (output := draft.output) is None or not draft.sends_output:
        return
    schema = wire.JsonSchemaFormat(
        name=output.name,
        description=output.description or UNSET,
        schema=jsonio.dumps(output.schema).decode(),
    )
    body.output_config = body.output_config or wire.OutputConfig()
    body.output_config.text_format = wire.TextFormat(
        structure=wire.FormatStructure(json_schema=schema)
    )


# Settings


def _inference(draft: Draft, body: wire.ConverseRequest) -> None:
    request = draft.request
    config = body.inference_config or wire.InferenceConfig(max_tokens=given(request.max_tokens))
    config.temperature, config.top_p = given(request.temperature), given(request.top_p)
    config.stop_sequences = list(request.stop) or UNSET
    body.inference_config = config if unstructure(config) else UNSET


def _claude_fields(draft: Draft, body: wire.ConverseRequest) -> wire.ClaudeFields:
    fields = wire.ClaudeFields(top_k=given(draft.request.top_k))
    thinking = plan_thinking(draft)
    if thinking.type:
        budget = given(thinking.budget_tokens)
        fields.thinking = wire.ClaudeThinking(type=thinking.type, budget_tokens=budget)
    body.inference_config = wire.InferenceConfig(
        max_tokens=_claude_max_tokens(draft, thinking.budget_tokens)
    )
    if thinking.effort:
        body.output_config = wire.OutputConfig(effort=thinking.effort)
    return fields


def _claude_max_tokens(draft: Draft, budget_tokens: int | None) -> int:
    """With none, Bedrock stops at 4,096 tokens. It refuses exactly the model's limit."""
    profile, tokens = draft.target.profile, draft.request.max_tokens
    if tokens is None:
        own = draft.override("additionalModelRequestFields", "thinking", "budget_tokens")
        tokens = default_max_tokens(draft, own if isinstance(own, int) else budget_tokens)
        return tokens - 1 if tokens >= (profile.output_limit or tokens) else tokens
    if tokens != profile.output_limit:
        return tokens
    draft.warn(f"max_tokens {tokens} went as {tokens - 1}: Bedrock refuses the model's own limit.")
    return tokens - 1


def _other_fields(draft: Draft, body: wire.ConverseRequest) -> wire.NovaFields | wire.EffortFields:
    quirks = draft.target.quirks
    effort: str | None = draft.request.reasoning_effort
    if Quirk.NO_EFFORT in quirks:
        draft.leave_out("reasoning_effort")
        effort = None
    if Quirk.NOVA_FIELDS in quirks:
        return _nova_fields(draft, effort)
    draft.leave_out("top_k")
    if effort is None:
        return wire.EffortFields()
    if Quirk.FLAT_EFFORT in quirks:
        return wire.EffortFields(reasoning_effort=effort)
    if Quirk.NESTED_EFFORT in quirks:
        return wire.EffortFields(reasoning=wire.ReasoningEffort(effort=effort))
    if Quirk.EFFORT_AS_CONFIG in quirks:
        return wire.EffortFields(reasoning_config=_nearest_of_three(draft, effort))
    effort = draft.nearest_effort("low" if effort in ("none", "minimal") else effort)
    body.output_config = wire.OutputConfig(effort=effort)
    return wire.EffortFields()


def _nova_fields(draft: Draft, effort: str | None) -> wire.NovaFields:
    fields = wire.NovaFields()
    if (top_k := draft.request.top_k) is not None:
        fields.inference_config = wire.NovaSampling(top_k=top_k)
    if effort == "none":
        fields.reasoning_config = wire.NovaReasoning(type="disabled")
    elif effort:
        level = _nearest_of_three(draft, effort)
        fields.reasoning_config = wire.NovaReasoning(type="enabled", max_reasoning_effort=level)
    return fields


def _nearest_of_three(draft: Draft, effort: str) -> str:
    return draft.nearest_effort(_NEAREST_OF_THREE.get(effort, effort))
