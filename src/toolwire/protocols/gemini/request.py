"""Builds the request body for Gemini."""

import re
from typing import Literal
from urllib.parse import quote

from toolwire.core.definitions import (
    ForcedTool,
    FreeformTool,
    HostedTool,
    ToolDefinition,
    options_for,
)
from toolwire.errors import ToolDefinitionError
from toolwire.protocols.base import Lowered
from toolwire.protocols.encoding import settings
from toolwire.protocols.encoding.draft import Draft, Scope, given
from toolwire.protocols.encoding.writing import (
    to_text,
    write_tools,
    written,
)
from toolwire.protocols.gemini import GEMINI, Quirk
from toolwire.protocols.gemini.turns import sendable, take_continuation, turns
from toolwire.protocols.history import order
from toolwire.protocols.history.caching import place_cache_hints
from toolwire.protocols.history.repair import repair_history
from toolwire.protocols.history.rules import Rules
from toolwire.protocols.target import Target
from toolwire.runtime import UNSET, Unset, unstructure
from toolwire.wire import gemini as wire

OPTIONS = wire.GeminiOptions

_CALL_ID = re.compile(r".+")
_RULES = Rules(
    call_id=lambda target: _CALL_ID,
    name_length=GEMINI.max_name_length,
    sendable=sendable,
    letter_first=True,
)
_MODES: dict[str, Literal["AUTO", "NONE", "ANY"]] = {
    "auto": "AUTO",
    "none": "NONE",
    "required": "ANY",
}
_LEVELS: dict[str, Literal["MINIMAL", "LOW", "MEDIUM", "HIGH", "XHIGH"]] = {
    "minimal": "MINIMAL",
    "low": "LOW",
    "medium": "MEDIUM",
    "high": "HIGH",
    "xhigh": "XHIGH",
}
# Thinking tokens for each effort, within the range that every Gemini 2.5 model accepts.
_BUDGETS = {"none": 0, "minimal": 512, "low": 1024, "medium": 8192, "high": 24576}


def lower(draft: Draft) -> Lowered:
    """The body of `POST /models/{model}:streamGenerateContent`, or of `:generateContent`."""
    settings.fit_settings(draft)
    request = draft.request
    storable = Quirk.NO_STORE not in draft.target.quirks
    draft.leave_out("parallel_tool_calls", "prompt_cache_key", *(() if storable else ["store"]))
    if request.tool_choice == "none":  # Gemini's mode restrains only functions.
        draft.tools = [tool for tool in draft.tools if not isinstance(tool, HostedTool)]
    repair_history(draft, _RULES)
    order.keep_system_first(draft)
    place_cache_hints(draft, 0, automatic=False)
    token = take_continuation(draft)
    generation_config = _generation_config(draft)  # It may add to the system text.
    body = wire.GenerateContentRequest(
        system_instruction=_system(draft),
        contents=turns(draft),
        tools=written(_tools(draft)),
        tool_config=_tool_config(draft),
        generation_config=generation_config,
        continuation_token=given(token),
        store=given(request.store) if storable else UNSET,
    )
    path = resource(draft.target)
    if draft.stream:
        return Lowered(f"{path}:streamGenerateContent", body, query={"alt": "sse"})
    return Lowered(f"{path}:generateContent", body)


def resource(target: Target) -> str:
    """The model's URL path. The id may already start with "models/" or "tunedModels/"."""
    collection, _, name = target.model.partition("/")
    if collection not in ("models", "tunedModels") or not name:
        collection, name = "models", target.model
    return f"/{collection}/{quote(name, safe='@')}"


def _system(draft: Draft) -> wire.Content | Unset:
    parts = [wire.Part(text=text.text) for text in draft.system if text.text]
    return wire.Content(parts=parts) if parts else UNSET


# Tools and output


def _tools(draft: Draft) -> list[bytes]:
    functions = write_tools(draft, _tool, [t for t in draft.tools if not isinstance(t, HostedTool)])
    tools = [wire.Tool(function_declarations=written(functions))] if functions else []
    tools += [wire.Tool(extra=tool.spec) for tool in draft.tools if isinstance(tool, HostedTool)]
    return [*map(to_text, tools)]


def _tool(scope: Scope, tool: ToolDefinition | FreeformTool) -> wire.FunctionDeclaration:
    if isinstance(tool, FreeformTool):
        raise scope.cannot_take(f"the freeform tool {tool.name!r}; offer a function in its place")
    if not re.match("[A-Za-z_]", tool.name):
        raise ToolDefinitionError(
            f"{tool.name!r} is not a legal tool name for Gemini: begin with a letter or _. "
            "Pass another name, or make one with toolwire.tools.legal_names."
        )
    return wire.FunctionDeclaration(
        name=tool.name,
        description=given(tool.description),
        parameters_json_schema=tool.input_schema,
        extra=options_for(tool, "gemini"),
    )


def _tool_config(draft: Draft) -> wire.ToolConfig | Unset:
    names = [tool.name for tool in draft.tools if not isinstance(tool, HostedTool)]
    calling = _tool_choice(draft, names)
    mixed = 0 < len(names) < len(draft.tools)
    if (
        mixed
        and Quirk.SHOW_HOSTED_CALLS in draft.target.quirks
        and draft.target.profile.signed_calls
    ):
        return wire.ToolConfig(
            function_calling_config=calling, include_server_side_tool_invocations=True
        )
    return wire.ToolConfig(function_calling_config=calling) if calling else UNSET


def _tool_choice(draft: Draft, names: list[str]) -> wire.FunctionCallingConfig | Unset:
    choice = draft.request.tool_choice
    if isinstance(choice, ForcedTool) and choice.name in names:
        return wire.FunctionCallingConfig(mode="ANY", allowed_function_names=[choice.name])
    if isinstance(choice, ForcedTool) or (choice == "required" and not names):
        raise draft.cannot_take("a tool_choice that forces anything but a function tool")
    # The mode that forces a call holds it to its schema too, so only "auto" needs another.
    if choice in (None, "auto") and _all_strict(draft):
        return wire.FunctionCallingConfig(mode="VALIDATED")
    # A mode without functions is refused, and would mean nothing.
    return wire.FunctionCallingConfig(mode=_MODES[choice]) if choice and names else UNSET


def _all_strict(draft: Draft) -> bool:
    functions = [tool for tool in draft.tools if isinstance(tool, ToolDefinition)]
    strict = [repr(tool.name) for tool in functions if tool.strict]
    if 0 < len(strict) < len(functions):
        draft.warn(
            f"strict=True on {', '.join(strict)} was left out: "
            "Gemini is strict only when every function tool is."
        )
    return 0 < len(strict) == len(functions)


def _generation_config(draft: Draft) -> wire.GenerationConfig | Unset:
    request, output = draft.request, draft.output if draft.sends_output else None
    described = {"description": output.description} if output and output.description else {}
    config = wire.GenerationConfig(
        max_output_tokens=given(request.max_tokens),
        temperature=given(request.temperature),
        top_p=given(request.top_p),
        top_k=given(request.top_k),
        seed=given(request.seed),
        stop_sequences=list(request.stop) or UNSET,
        response_mime_type="application/json" if output else UNSET,
        response_json_schema=output.schema | described if output else UNSET,
        thinking_config=_thinking(draft),
    )
    return config if unstructure(config) else UNSET


def _thinking(draft: Draft) -> wire.ThinkingConfig | Unset:
    asked, options = draft.request.reasoning_effort, draft.request.options
    if asked is None:
        return UNSET
    config = options.generation_config if isinstance(options, OPTIONS) else UNSET
    own = config and config.thinking_config
    # Gemini rejects a budget and a level together.
    if own and (own.thinking_level or own.thinking_budget is not UNSET):
        draft.warn("reasoning_effort was left out: options give a thinking budget or level.")
        return UNSET
    budgeted = draft.target.profile.thinking == "budget"
    effort: str = asked
    if effort not in (_BUDGETS if budgeted else _LEVELS):
        if effort not in ("none", "xhigh", "max"):
            raise draft.cannot_take(f"reasoning_effort={effort!r}")
        effort = draft.nearest_effort("minimal" if effort == "none" else "high")
    if budgeted:
        return wire.ThinkingConfig(thinking_budget=_BUDGETS[effort])
    return wire.ThinkingConfig(thinking_level=_LEVELS[effort])
