"""Reads a Chat Completions request, in the dialects of the servers that speak it."""

from attrs import evolve

from toolwire.core.definitions import AnyTool, ForcedTool, FreeformTool, HostedTool
from toolwire.core.parts import CacheHint, Content, File, Image, Part, Text, decode_base64
from toolwire.errors import RequestError
from toolwire.protocols.chat import CHAT
from toolwire.protocols.importing.builder import Builder
from toolwire.protocols.importing.calls import (
    CALL_ID,
    IS_ERROR,
    NAME,
    refuse_calls_in,
    respelled,
    take,
    take_text,
)
from toolwire.protocols.importing.data import (
    array,
    inline_file,
    output_of,
    present,
    tool_settings,
    with_parameters,
)
from toolwire.runtime import UNSET, structure
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools import Tool
from toolwire.wire import openai_chat as wire

_SETTINGS = {
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "parallel_tool_calls": "parallel_tool_calls",
    "prompt_cache_key": "prompt_cache_key",
    "random_seed": "seed",
    "seed": "seed",
    "stop": "stop",
    "store": "store",
    "temperature": "temperature",
    "top_p": "top_p",
}
_CHOICES = {"auto": "auto", "none": "none", "required": "required", "any": "required"}
_PART_MEMBERS = ("file", "cache_control")


def read(builder: Builder, given: object) -> None:
    """Read what was given to `from_wire` into `builder`."""
    builder.load(given, "messages")
    body = builder.body
    for place, message in builder.each("messages"):
        with builder.at(place):
            _message(builder, present(message))
    for place, tool in builder.each("tools"):
        with builder.at(place):
            builder.tools.append(_tool(builder, tool))
    for place, function in builder.each("functions"):  # The protocol's first version.
        with builder.at(place):
            builder.tools.append(_tool(builder, {"function": function}))
    if isinstance(body.get("stop"), str):
        body["stop"] = [body["stop"]]
    if body.get("n") == 1:  # The default.
        del body["n"]
    builder.take_settings(_SETTINGS, wire.CreateCompletion, model="", messages=[])
    builder.take_effort("reasoning_effort")
    _tool_choice(builder)
    _output_format(builder)


# Messages


def _message(builder: Builder, data: JsonObject) -> None:
    content = data.pop("content", None)
    blocks = [] if isinstance(content, str) else array(content, "content")
    blocks = [present(block, *_PART_MEMBERS) for block in blocks]
    builder.check_protocol(data.get("type"), *(block.get("type") for block in blocks))
    if data.get("role") in ("tool", "function"):
        _result(builder, data, content, blocks)
        return
    _respell_calls(data)
    message = structure(data, wire.Message)
    if message.role == "assistant":
        builder.add("assistant", _assistant(builder, data, content, blocks))
    else:
        only_text = message.role in ("system", "developer")
        parts = [_part(builder, block, only_text) for block in blocks]
        parts += [Text(content)] if isinstance(content, str) else []
        if message.role != "user":
            parts = builder.without_kept(parts, f"a {message.role} message")
        if message.role == "user" or only_text:
            builder.add("system" if only_text else "user", parts)
        else:
            raise RequestError(f"there is no role {data.get('role')!r}.")
        refuse_calls_in(data)
    builder.leave_out_of_message(message.extra, content)


def _respell_calls(message: JsonObject) -> None:
    calls = array(take(message, ("tool_calls", "toolCalls")), "tool_calls")
    if legacy := message.pop("function_call", None):
        calls = calls or [{"function": legacy}]
    if calls:
        message["tool_calls"] = [_call(present(call, "function")) for call in calls]


def _call(call: JsonObject) -> JsonObject:
    function = call.pop("function", {})
    if isinstance(function, str):  # Inspect's calls have the name here.
        function = {"name": function}
    if isinstance(custom := call.get("custom"), dict) and custom.get("name"):
        return call | {"function": function}
    call.pop("custom", None)
    flat = respelled(call | present(function), "id", "arguments")
    function = {key: flat.pop(key) for key in ("name", "arguments") if key in flat}
    return flat | {"type": "function", "function": function}


def _result(builder: Builder, data: JsonObject, content: object, blocks: list[JsonObject]) -> None:
    del data["role"]
    call_id, name = take_text(data, CALL_ID), take_text(data, NAME)
    if not call_id and builder.has_call(str(data.get("id"))):
        call_id = str(data.pop("id"))
    if content is None and any(data.values()):
        raise RequestError(f"a tool's result has no 'content', only: {', '.join(data)}.")
    is_error = take(data, IS_ERROR) is True or data.pop("status", None) == "error"
    parts = [_part(builder, block, only_text=False) for block in blocks]
    parts += [Text(content)] if isinstance(content, str) else []
    builder.leave_out_of_message(data, content)
    parts = builder.without_kept(parts, "a tool message")
    builder.add_result(call_id, parts, name, is_error=is_error)


def _assistant(
    builder: Builder, data: JsonObject, content: object, blocks: list[JsonObject]
) -> list[Part]:
    refuse_calls_in(blocks)
    said = [block for block in blocks if block.get("type") != "refusal"]
    message = data | {"content": content if isinstance(content, str) else said}
    if refusals := [str(b.get("refusal", "")) for b in blocks if b.get("type") == "refusal"]:
        message["refusal"] = "".join(refusals)
    parts = builder.decode(CHAT, {"choices": [{"message": message, "finish_reason": "stop"}]})
    # The texts have become one, which takes the last of their cache hints.
    hints = [hint for block in said if (hint := _cache_hint(structure(block, wire.Part)))]
    return [evolve(p, cache=hints[-1]) if hints and isinstance(p, Text) else p for p in parts]


def _part(builder: Builder, block: JsonObject, only_text: bool) -> Content:
    read = structure(block, wire.Part)
    if read.type == "text":
        part: Content | None = Text(read.text or "")
    else:
        part = None if only_text else _media(read)
    if part is None:
        return builder.stand_in(block)
    return builder.with_fields(evolve(part, cache=_cache_hint(read)), read.extra)


def _media(part: wire.Part) -> Image | File | None:
    if part.type == "image_url" and isinstance(part.image_url, wire.MediaUrl):
        return Image(url=part.image_url.url or None, detail=part.image_url.detail or None)
    if part.type == "image_url" and isinstance(part.image_url, str):
        return Image(url=part.image_url)
    if part.type == "input_audio" and (audio := part.input_audio) and audio.data and audio.format:
        subtype = "mpeg" if audio.format == "mp3" else audio.format
        return File(decode_base64(audio.data), f"audio/{subtype}")
    if part.type == "video_url" and part.video_url:
        video = File(url=part.video_url.url or None)
        # A page's address, as at YouTube, has no type of its own.
        return (
            video if video.bare_type.startswith("video/") else evolve(video, media_type="video/mp4")
        )
    if part.type == "document_url":
        return File(url=part.document_url or None)
    if part.type == "file":
        file = part.file or wire.File(file_id=part.file_id)
        if file.file_data:
            return inline_file(file.file_data, file.filename or None)
        return File(file_id=file.file_id or None, filename=file.filename or None)
    return None


def _cache_hint(part: wire.Part) -> CacheHint | None:
    if part.cache_control:
        return CacheHint(part.cache_control.ttl or None)
    return CacheHint() if part.prompt_cache_breakpoint else None


# Tools and output


def _tool(builder: Builder, raw: JsonObject) -> AnyTool:
    data = present(raw, "function", "custom", "cache_control")
    kind = data.setdefault("type", "function")  # Mistral lets it be left out.
    if kind not in ("function", "custom"):
        return HostedTool(raw, protocol="chat")
    if not isinstance(spec := data.get(kind), dict):
        raise RequestError(f"this tool has no {kind!r} object. Is it of another protocol?")
    if kind == "function":
        data[kind] = with_parameters(spec)
    elif spec.get("format") == {"type": "text"}:  # The default.
        del spec["format"]
    tool = structure(data, wire.Tool)
    builder.leave_out(tool.extra, "a tool")
    if "cache_tools" in builder.settings:
        builder.warn("A cache hint on a tool was moved to the last tool.")
    if tool.cache_control:
        builder.settings["cache_tools"] = CacheHint(tool.cache_control.ttl or None)
    if kind == "function" and (function := tool.function):
        return Tool.from_schema(
            function.name,
            function.parameters or {},
            description=spec.get("description"),
            strict=None if function.strict is UNSET else function.strict,
            **tool_settings("chat", function.extra),
        )
    assert tool.custom
    grammar = tool.custom.format and tool.custom.format.grammar
    return FreeformTool(
        tool.custom.name,
        spec.get("description"),
        grammar=grammar.definition if grammar else None,
        syntax="regex" if grammar and grammar.syntax == "regex" else "lark",
        **tool_settings("chat", tool.custom.extra),
    )


def _tool_choice(builder: Builder) -> None:
    if (legacy := builder.body.pop("function_call", None)) is not None:
        named = {"type": "function", "function": legacy}
        builder.body.setdefault("tool_choice", legacy if isinstance(legacy, str) else named)
    choice = builder.body.get("tool_choice")
    if isinstance(choice, str) and choice in _CHOICES:
        builder.settings["tool_choice"] = _CHOICES[builder.body.pop("tool_choice")]
    elif isinstance(choice, dict):
        read = structure({"type": "function"} | present(choice), wire.Tool)
        if tool := read.function or read.custom:
            builder.settings["tool_choice"] = ForcedTool(tool.name)
            del builder.body["tool_choice"]


def _output_format(builder: Builder) -> None:
    shape = builder.body.get("response_format")
    schema = shape.get("json_schema") if isinstance(shape, dict) else None
    if isinstance(schema, dict) and schema.get("schema"):
        read = structure({"name": ""} | present(schema), wire.JsonSchemaFormat)
        builder.leave_out(read.extra, "the output format")
        builder.settings["output"] = output_of(read)
        del builder.body["response_format"]
