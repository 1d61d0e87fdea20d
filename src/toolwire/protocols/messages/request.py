"""Lowers a request to Messages."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import Literal
from urllib.parse import quote

from attrs import evolve

from toolwire.core.definitions import ForcedTool, FreeformTool, HostedTool, ToolDefinition
from toolwire.core.parts import (
    CacheHint,
    Content,
    File,
    HostedItem,
    Image,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.protocols.base import Lowered
from toolwire.protocols.caching import place_cache_hints
from toolwire.protocols.claude import Claude, Thinking, claude, max_tokens, plan_thinking
from toolwire.protocols.draft import Draft, given
from toolwire.protocols.history import arguments_object
from toolwire.protocols.messages import Quirk
from toolwire.protocols.messages.turns import adapt_turns, without_blanks
from toolwire.runtime import UNSET, Unknown, Unset, jsonio, structure, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict import check_tools
from toolwire.wire import anthropic_messages as wire

OPTIONS = wire.MessagesOptions

# Later versions refuse the sampling settings for every model.
_HEADERS = {"anthropic-version": "2023-06-01"}
_VERTEX_VERSION = "vertex-2023-10-16"
_MAX_CACHE_HINTS = 4
_ROLES: dict[str, Literal["user", "assistant", "system"]] = {
    "user": "user",
    "tool": "user",
    "assistant": "assistant",
    "system": "system",
}
_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,")
_TEXT_TYPES = ("json", "xml", "yaml", "toml", "javascript")


def lower(draft: Draft) -> Lowered:
    """The body of `POST /messages`."""
    request, model = draft.request, claude(draft.target.model)
    if request.previous_response_id is not None:
        raise draft.cannot_take("previous_response_id; send the whole conversation")
    draft.leave_out("seed", "prompt_cache_key", "store")
    options: JsonObject = (
        unstructure(request.options) if isinstance(request.options, OPTIONS) else {}
    )
    container = adapt_turns(draft, model)
    # Hints that the caller wrote in the protocol's own terms count towards the cap.
    written = [options, *(_spec(tool) for tool in draft.tools)]
    place_cache_hints(draft, max(0, _MAX_CACHE_HINTS - sum("cache_control" in w for w in written)))
    if model:
        _check_strict_budgets(draft)
    thinking, chosen = plan_thinking(draft, model), options.get("thinking") or {}
    if chosen.get("type", thinking.type) != thinking.type:
        thinking = Thinking(effort=thinking.effort)
    body = wire.CreateMessage(
        model=draft.target.model,
        max_tokens=max_tokens(draft, model, chosen.get("budget_tokens", thinking.budget_tokens)),
        system=[_text(text) for text in draft.system] or UNSET,
        messages=list(_input(draft)),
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
    if container:  # An object among the options merges only with an object.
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


def _cache(hint: CacheHint | None) -> wire.CacheControl | Unset:
    return wire.CacheControl(ttl=given(hint.ttl)) if hint else UNSET


# Tools and output


def _spec(tool: object) -> JsonObject:
    return unstructure(tool.spec) if isinstance(tool, HostedTool) else {}


def _tools(draft: Draft) -> list[wire.Tool]:
    # A tool that is loaded on demand is no part of the cached prefix, and refuses a hint.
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
            cache_control=_cache(hint),
        )
    if isinstance(tool, FreeformTool):
        raise draft.cannot_take(f"the freeform tool {tool.name!r}; give it a string parameter")
    return Unknown(unstructure({"cache_control": _cache(hint), **_spec(tool)}))


def _check_strict_budgets(draft: Draft) -> None:
    tools = [tool for tool in draft.tools if isinstance(tool, ToolDefinition) and tool.strict]
    if tools:
        for warning in _over_budget(jsonio.dumps({t.name: t.input_schema for t in tools})):
            draft.warn(warning)


@lru_cache(maxsize=16)
def _over_budget(schemas: bytes) -> tuple[str, ...]:
    """Keyed by JSON, since the check costs many times more than the rest of a request."""
    tools = [ToolDefinition(name, None, s, True) for name, s in jsonio.loads(schemas).items()]
    shared = [violation for violation in check_tools(tools, "anthropic") if violation.tool is None]
    return tuple(f"The request has {found.message}. {found.remedy}." for found in shared)


def _tool_choice(draft: Draft) -> wire.ToolChoice | Unset:
    choice, parallel = draft.request.tool_choice, draft.request.parallel_tool_calls
    serial = UNSET if parallel is None else not parallel
    if isinstance(choice, ForcedTool):
        if Quirk.IGNORES_FORCED_TOOL in draft.target.quirks:
            draft.warn(f"{draft.target.provider} does not hold the model to a tool chosen by name.")
        return wire.ToolChoice(
            type="tool", name=_tool_name(draft, choice), disable_parallel_tool_use=serial
        )
    if choice == "required":
        return wire.ToolChoice(type="any", disable_parallel_tool_use=serial)
    # With no tools a choice is refused, and there is nothing for these to decide.
    if not draft.tools or (choice is None and parallel is None):
        return UNSET
    if choice == "none":
        return wire.ToolChoice(type="none")
    return wire.ToolChoice(type="auto", disable_parallel_tool_use=serial)


def _tool_name(draft: Draft, choice: ForcedTool) -> str:
    """A hosted tool may be chosen by its type, but the wire knows it by name."""
    names = {spec.get("type"): spec.get("name") for spec in map(_spec, draft.tools)}
    own = any(getattr(tool, "name", None) == choice.name for tool in draft.tools)
    return choice.name if own else names.get(choice.name) or choice.name


def _output_config(draft: Draft, thinking: Thinking) -> wire.OutputConfig | Unset:
    config = wire.OutputConfig(effort=given(thinking.effort))
    if (output := draft.output) is None:
        return config if thinking.effort else UNSET
    if Quirk.IGNORES_OUTPUT_FORMAT in draft.target.quirks:
        draft.warn(f"{draft.target.provider} ignores an output schema over Messages; use Chat.")
    elif output.strict is False:
        draft.warn("strict=False on the output was left out: Messages always enforces its schema.")
    described = {"description": output.description} if output.description else {}
    config.format = wire.JsonSchemaFormat(schema=output.schema | described)
    return config


# Messages


def _input(draft: Draft) -> Iterator[wire.InputMessage]:
    calls: dict[str, ToolCall] = {}
    for role, messages in groupby(draft.messages, lambda message: _ROLES[message.role]):
        parts = [part for message in messages for part in message.parts]
        calls |= {part.id: part for part in parts if isinstance(part, ToolCall)}
        yield wire.InputMessage(role=role, content=[_block(draft, part, calls) for part in parts])


def _block(draft: Draft, part: Part, calls: dict[str, ToolCall]) -> wire.InputBlock:
    if isinstance(part, Content):
        return _part(draft, part)
    if isinstance(part, ToolResult):
        return _result(draft, part, calls.get(part.call_id))
    if isinstance(part, HostedItem):
        return Unknown(part.replay.data)
    extra = dict(part.replay.data) if part.replay else {}
    if isinstance(part, ToolCall):
        arguments = arguments_object(part)
        return wire.ToolUseBlock(id=part.id, name=part.name, input=arguments, extra=extra)
    assert isinstance(part, Reasoning)
    if "data" in extra and not part.text:
        return wire.RedactedThinkingBlock(data=extra.pop("data"), extra=extra)
    return wire.ThinkingBlock(thinking=part.text, signature=extra.pop("signature", ""), extra=extra)


def _part(draft: Draft, part: Content) -> wire.TextBlock | wire.MediaBlock:
    if isinstance(part, Text):
        return _text(part)
    if isinstance(part, Image) and part.detail not in (None, "auto"):
        draft.warn("An image's detail was left out: Messages has no such setting.")
    picture = isinstance(part, Image) or (part.media_type or "").startswith("image/")
    block = wire.MediaBlock(
        type="image" if picture else "document",
        source=_source(draft, part, picture),
        cache_control=_cache(part.cache),
    )
    if isinstance(part, File) and not picture:
        block.title = part.filename or UNSET
        block.citations = {"enabled": True} if part.cite else UNSET
    elif isinstance(part, File) and part.cite:
        draft.warn("cite was left out: Messages cites documents, not images.")
    return block


def _text(part: Text) -> wire.TextBlock:
    own = part.citations if part.replay else ()
    citations = [evolve(structure(cited.data, wire.Citation), file_id=UNSET) for cited in own]
    return wire.TextBlock(
        text=part.text, citations=citations or UNSET, cache_control=_cache(part.cache)
    )


def _source(draft: Draft, part: Image | File, picture: bool) -> wire.Source:
    if part.file_id is not None:
        return wire.Source(type="file", file_id=part.file_id)
    if part.url is not None:
        if inline := _DATA_URL.match(part.url):  # OpenAI takes these as URLs; Anthropic does not.
            return wire.Source(type="base64", media_type=inline[1], data=part.url[inline.end() :])
        return wire.Source(type="url", url=part.url)
    media_type = (part.media_type or "").partition(";")[0].strip().lower()
    if picture or media_type == "application/pdf":
        return wire.Source(type="base64", media_type=media_type, data=part.base64())
    if not (media_type.startswith("text/") or media_type.endswith(_TEXT_TYPES)):
        raise draft.cannot_take(f"a file of type {media_type!r}; send a PDF, an image or text")
    try:
        text = (part.data or b"").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise draft.cannot_take("a text file that is not UTF-8") from None
    return wire.Source(type="text", media_type="text/plain", data=text)


def _result(draft: Draft, result: ToolResult, call: ToolCall | None) -> wire.ToolResultBlock:
    parts = [evolve(p, cache=None) if p.cache else p for p in without_blanks(result.content)]
    if result.is_error and not parts:  # An error is refused without content.
        parts = [Text("Error")]
    lone = parts[0].text if len(parts) == 1 and isinstance(parts[0], Text) else None
    return wire.ToolResultBlock(
        tool_use_id=result.call_id,
        content=lone or [_part(draft, part) for part in parts] or UNSET,
        is_error=result.is_error or UNSET,
        toolset_name=call.replay.data.get("toolset_name", UNSET) if call and call.replay else UNSET,
        cache_control=_cache(result.cache),
    )
