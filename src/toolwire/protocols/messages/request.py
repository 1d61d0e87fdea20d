"""Builds the request body for Messages."""

from urllib.parse import quote

from toolwire.core.definitions import (
    ForcedTool,
    FreeformTool,
    HostedTool,
    ToolDefinition,
    is_deferred,
    options_for,
)
from toolwire.core.parts import (
    CacheHint,
)
from toolwire.protocols.base import Lowered
from toolwire.protocols.encoding.claude import Thinking, default_max_tokens, plan_thinking
from toolwire.protocols.encoding.draft import Draft, Scope, SentTool, given
from toolwire.protocols.encoding.settings import fit_settings
from toolwire.protocols.encoding.writing import (
    to_text,
    write_tools,
    written,
)
from toolwire.protocols.history.caching import MAX_CACHE_HINTS, place_cache_hints
from toolwire.protocols.messages import VERSION_HEADER, Quirk
from toolwire.protocols.messages.betas import HEADER, betas
from toolwire.protocols.messages.rules import adapt_turns
from toolwire.protocols.messages.turns import cache_control, text_block, turns
from toolwire.protocols.target import Target
from toolwire.runtime import UNSET, Unknown, Unset, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.wire import anthropic_messages as wire

OPTIONS = wire.MessagesOptions

# Later API versions reject the sampling settings for every model.
_VERTEX_VERSION = "vertex-2023-10-16"


def lower(draft: Draft) -> Lowered:
    """The body of `POST /messages`."""
    fit_settings(draft)
    request = draft.request
    draft.leave_out("seed", "prompt_cache_key", "store")
    container = adapt_turns(draft)
    if not draft.traits.isdisjoint(("hosted", "replayed_text")):
        from toolwire.protocols.messages.search import drop_dead_references

        drop_dead_references(draft)
    # Any `cache_control` in the options or in a tool counts towards the limit.
    own_hints = sum(
        ["cache_control" in spec for spec in (draft.overrides, *map(_spec, draft.tools))]
    )
    place_cache_hints(draft, max(0, MAX_CACHE_HINTS - own_hints))
    thinking = plan_thinking(draft)
    if draft.override("thinking", "type") not in (None, thinking.type):
        thinking = Thinking(effort=thinking.effort)
    body = wire.CreateMessage(
        model=draft.target.model,
        max_tokens=_max_tokens(draft, thinking),
        system=[text_block(text) for text in draft.system] or UNSET,
        messages=turns(draft),
        tools=written(_tools(draft)),
        tool_choice=_tool_choice(draft),
        output_config=_output_config(draft, thinking),
        temperature=given(request.temperature),
        top_p=given(request.top_p),
        top_k=given(request.top_k),
        stop_sequences=list(request.stop) or UNSET,
        stream=draft.stream or UNSET,
    )
    if thinking.type:
        budget = given(thinking.budget_tokens)
        body.thinking = wire.ThinkingOptions(type=thinking.type, budget_tokens=budget)
    # If the options give `container` as an object, send an object so that the two merge.
    if container:
        merges = isinstance(draft.override("container"), dict)
        body.container = {"id": container} if merges else container
    used, management = betas(draft)
    body.context_management = given(management)
    listed = {HEADER: used} if used else {}
    if Quirk.VERTEX in draft.target.quirks:
        body.model, body.anthropic_version = UNSET, _VERTEX_VERSION
    return Lowered(path_of(draft.target, stream=draft.stream), body, VERSION_HEADER, listed=listed)


def path_of(target: Target, *, stream: bool) -> str:
    """The URL path of a chat call. Vertex names the model there, instead of in the body."""
    if Quirk.VERTEX not in target.quirks:
        return "/messages"
    method = "streamRawPredict" if stream else "rawPredict"
    return f"/models/{quote(target.model, safe='@')}:{method}"


def _max_tokens(draft: Draft, thinking: Thinking) -> int:
    if draft.request.max_tokens is not None:
        return draft.request.max_tokens
    budget = draft.override("thinking", "budget_tokens")
    return default_max_tokens(draft, budget if isinstance(budget, int) else thinking.budget_tokens)


# Tools and output


def _spec(tool: SentTool) -> JsonObject:
    """What the caller wrote of a tool in this protocol's own terms."""
    return tool.spec if isinstance(tool, HostedTool) else options_for(tool, "messages")


def _tools(draft: Draft) -> list[bytes]:
    texts = write_tools(draft, _tool, draft.tools)
    if draft.cache_tools:
        # Deferred tools are not part of the cached prefix, and cannot carry a cache hint.
        for index, tool in reversed([*enumerate(draft.tools)]):
            if not (is_deferred(tool) or _spec(tool).get("defer_loading")):
                texts[index] = to_text(_tool(draft, tool, draft.cache_tools))
                break
    return texts


def _tool(scope: Scope, tool: SentTool, hint: CacheHint | None = None) -> wire.Tool:
    if isinstance(tool, ToolDefinition):
        return wire.FunctionTool(
            name=tool.name,
            description=given(tool.description),
            input_schema=tool.input_schema,
            strict=given(tool.strict),
            defer_loading=tool.defer or UNSET,
            cache_control=UNSET if "cache_control" in _spec(tool) else cache_control(hint),
            extra=_spec(tool),
        )
    if isinstance(tool, FreeformTool):
        raise scope.cannot_take(f"the freeform tool {tool.name!r}; give it a string parameter")
    return Unknown(unstructure({"cache_control": cache_control(hint), **_spec(tool)}))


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
    # A spec may hold any JSON, and a list or an object cannot be a key.
    names = {str(spec.get("type")): spec.get("name") for spec in map(_spec, draft.tools)}
    own = any(getattr(tool, "name", None) == choice.name for tool in draft.tools)
    return choice.name if own else names.get(choice.name) or choice.name


def _output_config(draft: Draft, thinking: Thinking) -> wire.OutputConfig | Unset:
    config = wire.OutputConfig(effort=given(thinking.effort))
    if (output := draft.output) is None or not draft.sends_output:
        return config if thinking.effort else UNSET
    if output.strict is False:
        draft.warn("strict=False on the output was left out: Messages always enforces its schema.")
    described = {"description": output.description} if output.description else {}
    config.format = wire.JsonSchemaFormat(schema=output.schema | described)
    return config
