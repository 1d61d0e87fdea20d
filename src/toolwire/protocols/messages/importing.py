"""Reads an Anthropic Messages request."""

from attrs import evolve

from toolwire.core.definitions import AnyTool, ForcedTool, HostedTool, Output, ToolSearch
from toolwire.core.messages import Role
from toolwire.core.parts import CacheHint, Content, File, Image, Part, Text, decode_base64
from toolwire.errors import RequestError
from toolwire.protocols.importing.builder import Builder
from toolwire.protocols.importing.calls import (
    CALL_ID,
    IS_ERROR,
    NAME,
    refuse_calls_in,
    refuse_content_in,
    respelled,
    take,
    take_text,
)
from toolwire.protocols.importing.data import array, parse, present, tool_settings
from toolwire.protocols.messages import MESSAGES
from toolwire.protocols.messages.search import SEARCH
from toolwire.runtime import UNSET, structure, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools import Tool
from toolwire.wire import anthropic_messages as wire

_SETTINGS = {
    "max_tokens": "max_tokens",
    "stop_sequences": "stop",
    "temperature": "temperature",
    "top_k": "top_k",
    "top_p": "top_p",
}
_BLOCK_MEMBERS = ("source", "cache_control")
_DECODED = ("text", "thinking", "redacted_thinking", "tool_use")


def read(builder: Builder, given: object) -> None:
    """Read what was given to `from_wire` into `builder`."""
    builder.load(given, "messages")
    with builder.at("system"):
        system = _blocks(builder.body.pop("system", None))
        texts = [_part(builder, block, only_text=True) for block in system]
        builder.settings["system"] = builder.without_kept(texts, "the system text")
    for place, message in builder.each("messages"):
        with builder.at(place):
            _message(builder, present(message))
    tools = list(builder.each("tools"))
    loaded = [t for _, t in tools if not (isinstance(t, dict) and t.get("defer_loading"))]
    for place, tool in tools:
        with builder.at(place):
            builder.tools.append(_tool(builder, tool, last=bool(loaded) and tool is loaded[-1]))
    builder.take_settings(_SETTINGS, wire.CreateMessage, max_tokens=0, messages=[])
    _tool_choice(builder)
    _output_format(builder)


# Messages


def _blocks(content: object) -> list[JsonObject]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return array(content, "content")


def _message(builder: Builder, data: JsonObject) -> None:
    builder.check_protocol(data.get("role"), data.get("type"), *data.keys() & {"tool_calls"})
    blocks = _blocks(data.get("content"))
    message = structure(data | {"content": []}, wire.InputMessage)
    is_reply = data.get("type") == "message"  # A whole reply, with its id and usage.
    builder.leave_out_of_message({} if is_reply else message.extra, data.get("content"))
    if message.role == "assistant":
        builder.add("assistant", [p for block in blocks for p in _assistant(builder, block)])
    elif message.role in ("user", "system"):
        role: Role = "user" if message.role == "user" else "system"
        parts = []
        for block in blocks:
            if present(block).get("type") == "tool_result":
                _result(builder, block)
            else:
                parts.append(_part(builder, block, only_text=role == "system"))
        builder.add(role, parts)
    else:
        raise RequestError(f"there is no role {message.role!r}.")


def _assistant(builder: Builder, raw: JsonObject) -> list[Part]:
    block = present(raw, *_BLOCK_MEMBERS)
    if "type" not in block:
        raise RequestError("a piece of content has no type.")
    builder.check_protocol(block["type"])
    if block["type"] == "tool_use":
        block = respelled(block, "id", "input")
        if isinstance(arguments := block.get("input"), str):
            block["input"] = parse(arguments or "{}")
    else:
        refuse_calls_in({"type": block["type"]})
    reply = {"content": [block if block["type"] in _DECODED else raw], "stop_reason": "end_turn"}
    parts = builder.decode(MESSAGES, reply)
    hint = _cache_hint(structure(block, wire.TextBlock)) if block["type"] == "text" else None
    return [evolve(part, cache=hint) if isinstance(part, Text) else part for part in parts]


def _result(builder: Builder, raw: JsonObject) -> None:
    block = present(raw, *_BLOCK_MEMBERS)
    content = [_part(builder, inner) for inner in _blocks(block.pop("content", None))]
    call_id, name = take_text(block, CALL_ID), take_text(block, NAME)
    block["is_error"] = take(block, IS_ERROR) or False
    result = structure(block | {"tool_use_id": call_id or ""}, wire.ToolResultBlock)
    if raw.get("content") is None and any(result.extra.values()):
        raise RequestError(f"a tool's result has no 'content', only: {', '.join(result.extra)}.")
    if not raw.get("content"):
        refuse_content_in(result.extra)
    builder.leave_out(result.extra, "a tool result")
    builder.add_result(
        call_id, content, name, is_error=bool(result.is_error), cache=_cache_hint(result)
    )


def _part(builder: Builder, raw: JsonObject, *, only_text: bool = False) -> Content:
    block = present(raw, *_BLOCK_MEMBERS)
    if block.get("type") == "text":
        text = structure(block, wire.TextBlock)
        fields = text.extra | ({"citations": unstructure(text.citations)} if text.citations else {})
        return builder.with_fields(Text(text.text or "", cache=_cache_hint(text)), fields)
    if block.get("type") in ("image", "document") and not only_text:
        media = structure(block, wire.MediaBlock)
        if part := _media(media):
            return builder.with_fields(part, media.extra)
    hint = structure(block.pop("cache_control", None), wire.CacheControl | None)
    return evolve(builder.stand_in(block), cache=CacheHint(hint.ttl or None) if hint else None)


def _media(block: wire.MediaBlock) -> Image | File | None:
    source, data = block.source, None
    if source.type == "base64":
        data = decode_base64(source.data or "")
    elif source.type == "text":
        data = (source.data or "").encode()
    elif source.type not in ("url", "file"):
        return None
    url, file_id, media_type = source.url or None, source.file_id or None, source.media_type or None
    if block.type == "image":
        return Image(data, media_type, url=url, file_id=file_id, cache=_cache_hint(block))
    return File(
        data,
        media_type or {"url": "application/pdf", "text": "text/plain"}.get(source.type),
        url=url,
        file_id=file_id,
        filename=block.title or None,
        cite=bool(block.citations and block.citations.get("enabled")),
        cache=_cache_hint(block),
    )


def _cache_hint(
    block: wire.TextBlock | wire.MediaBlock | wire.ToolResultBlock | wire.FunctionTool,
) -> CacheHint | None:
    return CacheHint(block.cache_control.ttl or None) if block.cache_control else None


# Tools and output


def _tool(builder: Builder, raw: JsonObject, *, last: bool) -> AnyTool:
    """`last` marks the last tool that is not deferred, whose cache hint is `cache_tools`."""
    data = present(raw, "cache_control")
    if data == SEARCH.tool.spec:
        return ToolSearch()
    if (kind := data.pop("type", "custom")) == "function":
        raise RequestError("this tool is in the format of another protocol.")
    if kind != "custom":
        return HostedTool(raw, protocol="messages")
    tool = structure(data, wire.FunctionTool)
    taken = ["name", "description", "input_schema", "strict"]
    if last:
        builder.settings["cache_tools"] = _cache_hint(tool)
        taken.append("cache_control")
    return Tool.from_schema(
        tool.name,
        tool.input_schema,
        description=data.get("description"),
        strict=None if tool.strict is UNSET else tool.strict,
        **tool_settings("messages", {k: v for k, v in data.items() if k not in taken}),
    )


def _tool_choice(builder: Builder) -> None:
    if "tool_choice" not in builder.body:
        return
    choice = structure(present(builder.body["tool_choice"]), wire.ToolChoice)
    known = {"auto": "auto", "any": "required", "none": "none"}
    if choice.type in known:
        builder.settings["tool_choice"] = known[choice.type]
    elif any(getattr(tool, "name", None) == choice.name for tool in builder.tools):
        builder.settings["tool_choice"] = ForcedTool(choice.name or "")
    else:
        return  # The choice of a hosted tool is kept, as that tool is.
    del builder.body["tool_choice"]
    if choice.disable_parallel_tool_use is not UNSET:
        builder.settings["parallel_tool_calls"] = not choice.disable_parallel_tool_use


def _output_format(builder: Builder) -> None:
    # `output_format` is the field's name in the beta that introduced it.
    beta = builder.body.pop("output_format", None)
    if shape := builder.take_member("output_config", "format") or beta:
        builder.settings["output"] = Output(structure(shape, wire.JsonSchemaFormat).schema)
