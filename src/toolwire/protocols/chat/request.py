"""Builds the request body for Chat Completions."""

from attrs import evolve

from toolwire.core.definitions import (
    ForcedTool,
    FreeformTool,
    ToolDefinition,
    options_for,
)
from toolwire.protocols.base import Lowered
from toolwire.protocols.chat import Quirk
from toolwire.protocols.chat.turns import cache_control, turns
from toolwire.protocols.encoding import settings
from toolwire.protocols.encoding.draft import Draft, Scope, SentTool, given
from toolwire.protocols.encoding.writing import (
    to_text,
    write_tools,
    written,
)
from toolwire.runtime import UNSET, Unset
from toolwire.wire import openai_chat as wire

OPTIONS = wire.ChatOptions

_MAX_TOOLS = 128  # At OpenAI, and at most of the servers that imitate it.


def lower(draft: Draft) -> Lowered:
    """The body of `POST /chat/completions`."""
    _fit_reasoning_to_tools(draft)
    settings.fit_settings(draft)
    request = draft.request
    response_format = _output_format(draft)  # It may add to the system text.
    body = wire.CreateCompletion(
        model=draft.target.model,
        messages=turns(draft),
        response_format=response_format,
        temperature=given(request.temperature),
        top_p=given(request.top_p),
        stop=list(request.stop) or UNSET,
        stream=draft.stream or UNSET,
    )
    _add_tools(draft, body)
    _add_settings(draft, body)
    _add_reasoning(draft, body)
    return Lowered("/chat/completions", body)


# Settings that the dialects spell differently, or lack


def _add_settings(draft: Draft, body: wire.CreateCompletion) -> None:
    request, quirks = draft.request, draft.target.quirks
    if Quirk.MAX_TOKENS in quirks:
        body.max_tokens = given(request.max_tokens)
    else:
        body.max_completion_tokens = given(request.max_tokens)
    if Quirk.RANDOM_SEED in quirks:
        body.random_seed = given(request.seed)
    else:
        body.seed = given(request.seed)
    if Quirk.TOP_K in quirks:
        body.top_k = given(request.top_k)
    else:
        draft.leave_out("top_k")
    if Quirk.NO_CACHE_KEY in quirks:
        draft.leave_out("prompt_cache_key")
    else:
        body.prompt_cache_key = given(request.prompt_cache_key)
    if Quirk.NO_STORE not in quirks:
        body.store = given(request.store)
    elif request.store:  # Such a server never stores, so False needs no warning.
        draft.leave_out("store")
    if draft.stream and Quirk.NO_STREAM_OPTIONS not in quirks:
        body.stream_options = wire.StreamOptions(include_usage=True)


def _fit_reasoning_to_tools(draft: Draft) -> None:
    rule = draft.target.profile.chat_tools
    # A gateway that takes a `reasoning` object speaks Responses to such a model.
    if rule == "always" or Quirk.REASONING_OBJECT in draft.target.quirks:
        return
    settings.fit_effort(draft)
    applies = rule == "without_reasoning" or settings.stated_reasoning(draft)
    if applies and settings.offers_functions(draft) and settings.will_reason(draft):
        settings.stop_reasoning(draft, "function tools over Chat", "Responses allows both.")


def _add_reasoning(draft: Draft, body: wire.CreateCompletion) -> None:
    effort, quirks = draft.request.reasoning_effort, draft.target.quirks
    if Quirk.PARSED_REASONING in quirks:
        body.reasoning_format = "parsed"
    if effort and Quirk.REASONING_OBJECT in quirks:
        body.reasoning = wire.ReasoningOptions(effort=effort)
    elif effort == "none" and Quirk.THINKING_SWITCH in quirks:
        body.thinking = wire.ThinkingOptions(type="disabled")
    else:
        body.reasoning_effort = given(effort)


# Tools and output


def _add_tools(draft: Draft, body: wire.CreateCompletion) -> None:
    request = draft.request
    if len(draft.tools) > _MAX_TOOLS:
        draft.warn(f"The request has {len(draft.tools)} tools, and most servers take {_MAX_TOOLS}.")
    if draft.tools:
        tools = write_tools(draft, _tool, draft.tools)
        if hint := draft.cache_tools:
            last = _tool(draft, draft.tools[-1])
            tools[-1] = to_text(evolve(last, cache_control=cache_control(hint)))
        body.tools = written(tools)
    elif "tools" not in (request.extra_body or {}):
        for name in ("tool_choice", "parallel_tool_calls", "cache_tools"):
            if getattr(request, name) is not None:
                draft.warn(f"{name} was left out: the request has no tools.")
        return
    body.tool_choice = _tool_choice(draft)
    body.parallel_tool_calls = given(request.parallel_tool_calls)


def _tool(scope: Scope, tool: SentTool) -> wire.Tool:
    if isinstance(tool, ToolDefinition):
        function = wire.FunctionTool(
            name=tool.name,
            description=given(tool.description),
            parameters=tool.input_schema,
            strict=given(tool.strict),
            extra=options_for(tool, "chat"),
        )
        return wire.Tool(type="function", function=function)
    if isinstance(tool, FreeformTool):
        custom = wire.CustomTool(
            name=tool.name, description=given(tool.description), extra=options_for(tool, "chat")
        )
        if tool.grammar:
            grammar = wire.Grammar(syntax=tool.syntax, definition=tool.grammar)
            custom.format = wire.GrammarFormat(grammar=grammar)
        return wire.Tool(type="custom", custom=custom)
    if "type" not in tool.spec:
        raise scope.cannot_take("a hosted tool with no type; if it is another's, set protocol=")
    return wire.Tool(type=tool.spec["type"], extra=tool.spec)


def _tool_choice(draft: Draft) -> str | wire.Tool | Unset:
    choice, quirks = draft.request.tool_choice, draft.target.quirks
    if not isinstance(choice, ForcedTool):
        return "any" if choice == "required" and Quirk.CHOICE_ANY in quirks else given(choice)
    for tool in draft.tools:
        if isinstance(tool, ToolDefinition) and tool.name == choice.name:
            return wire.Tool(type="function", function=wire.FunctionTool(name=choice.name))
        if isinstance(tool, FreeformTool) and tool.name == choice.name:
            return wire.Tool(type="custom", custom=wire.CustomTool(name=choice.name))
    return wire.Tool(type=choice.name)


def _output_format(draft: Draft) -> wire.ResponseFormat | Unset:
    if (output := draft.output) is None or not draft.sends_output:
        return UNSET
    target = draft.target
    if Quirk.NO_JSON_SCHEMA in target.quirks:
        settings.describe_output(
            draft, f"{target.provider} holds the model to JSON, but not to a schema"
        )
        return wire.ResponseFormat(type="json_object")
    return wire.ResponseFormat(
        type="json_schema",
        json_schema=wire.JsonSchemaFormat(
            name=output.name,
            description=given(output.description),
            schema=output.schema,
            strict=given(output.strict),
        ),
    )
