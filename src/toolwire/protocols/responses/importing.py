"""Reads a Responses request."""

from collections.abc import Iterator

from attrs import evolve

from toolwire.core.definitions import (
    AnyTool,
    ForcedTool,
    FreeformTool,
    HostedTool,
    Namespace,
    ToolSearch,
    full_name,
)
from toolwire.core.parts import CacheHint, Content, File, HostedItem, Image, Text
from toolwire.errors import RequestError
from toolwire.protocols.importing.builder import Builder
from toolwire.protocols.importing.calls import refuse_calls_in, respelled
from toolwire.protocols.importing.data import (
    array,
    inline_file,
    output_of,
    present,
    tool_settings,
    with_parameters,
)
from toolwire.protocols.responses import RESPONSES
from toolwire.runtime import UNSET, Unknown, structure, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools import Tool
from toolwire.wire import openai_responses as wire

_SETTINGS = {
    "instructions": "system",
    "max_output_tokens": "max_tokens",
    "parallel_tool_calls": "parallel_tool_calls",
    "previous_response_id": "previous_response_id",
    "prompt_cache_key": "prompt_cache_key",
    "store": "store",
    "temperature": "temperature",
    "top_p": "top_p",
}
_DECODED = ("reasoning", "function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_REFERENCE = "item_reference"
# These say how the provider stored an item, and nothing to the model.
_BOOKKEEPING = ("id", "status", "created_by")


def read(builder: Builder, given: object) -> None:
    """Read what was given to `from_wire` into `builder`."""
    builder.load(given, "input")
    if isinstance(text := builder.body.get("input"), str):
        builder.body["input"] = [{"role": "user", "content": text}]
    hosted: set[str] = set()
    for place, item in builder.each("input"):
        with builder.at(place):
            _item(builder, item, hosted)
    for place, tool in builder.each("tools"):
        with builder.at(place):
            builder.tools += _tools(builder, tool)
    builder.take_settings(_SETTINGS, wire.CreateResponse, model="", input=[])
    if isinstance(conversation := builder.body.get("conversation"), dict):
        builder.body["conversation"] = conversation.get("id")  # The form that `run` follows.
    builder.take_effort("reasoning", "effort")
    _tool_choice(builder)
    _output_format(builder)


# Items


def _item(builder: Builder, raw: JsonObject, hosted: set[str]) -> None:
    """`hosted` collects the `call_id`s of hosted items, and `_REFERENCE` once there is one."""
    item = present(raw)
    builder.check_protocol(item.get("role"), *item.keys() & {"tool_calls"})
    kind = item.get("type", "message" if "role" in item else None)
    if kind == "message" and item.get("role") == "assistant":
        _assistant(builder, item)
    elif kind == "message":
        _message(builder, item)
    elif kind in _RESULTS and _answers_a_tool(builder, item, hosted):
        _result(builder, item)
    elif kind in _DECODED:
        if kind != "reasoning":
            item = respelled(item, "call_id", "arguments" if kind == "function_call" else "input")
        builder.add("assistant", builder.decode(RESPONSES, {"output": [item]}), join=True)
    elif kind or "id" in item:  # A reference to a stored item needs no type.
        kind = str(kind or _REFERENCE)
        refuse_calls_in({"type": kind})
        hosted.add(_REFERENCE if kind == _REFERENCE else str(item.get("call_id")))
        builder.add("assistant", [HostedItem(kind, builder.replay(raw))], join=True)
    else:
        raise RequestError("an item needs a role or a type.")


def _answers_a_tool(builder: Builder, output: JsonObject, hosted: set[str]) -> bool:
    """Whether a `ToolResult` can stand for this output. If not, it is kept as a hosted item."""
    if builder.has_call(call_id := str(output.get("call_id"))):
        return True
    # Without its call, a result would not know that it is a custom tool's.
    return output["type"] == "function_call_output" and hosted.isdisjoint((call_id, _REFERENCE))


def _message(builder: Builder, item: JsonObject) -> None:
    blocks = item.get("content")
    message = structure(item | {"content": ""}, wire.InputMessage)
    builder.leave_out_of_message(_meaningful(message.extra), blocks)
    if message.role == "user":
        builder.add("user", _content(builder, blocks))
    elif message.role in ("system", "developer"):
        builder.add("system", _content(builder, blocks, only_text=True))
    else:
        raise RequestError(f"there is no role {message.role!r}.")


def _assistant(builder: Builder, item: JsonObject) -> None:
    content = item.get("content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    said: list[JsonObject] = []
    others: list[JsonObject] = []
    for block in map(present, array(blocks, "content")):
        if block.get("type") in ("text", "input_text", "output_text"):
            said.append(block | {"type": "output_text"})
        else:
            builder.check_protocol(block.get("type"))
            (said if block.get("type") == "refusal" else others).append(block)
    item = item | {"type": "message", "content": said}
    refuse_calls_in(others)
    builder.leave_out_of_message(_meaningful(structure(item, wire.OutputMessage).extra), content)
    # Texts that are side by side in one message would be sent as one item.
    join = "id" in item or not builder.ends_with_text
    builder.add("assistant", builder.decode(RESPONSES, {"output": [item]}), join=join)
    if others:
        rest = builder.replay({"type": "message", "role": "assistant", "content": others})
        builder.add("assistant", [HostedItem("message", rest)], join=True)


def _result(builder: Builder, item: JsonObject) -> None:
    if "output" not in item:
        raise RequestError(f"a tool's result has no 'output', only: {', '.join(item)}.")
    result = structure(item | {"output": ""}, wire.CallOutput)
    # The call has these too, and is what they are sent from.
    own = {k: v for k, v in result.extra.items() if k not in ("name", "namespace", "caller")}
    builder.leave_out(_meaningful(own), "a tool's output")
    builder.add_result(result.call_id, _content(builder, item["output"]), item.get("name"))


def _meaningful(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if name not in _BOOKKEEPING}


def _content(builder: Builder, content: object, *, only_text: bool = False) -> list[Content]:
    if isinstance(content, str):
        return [Text(content)]
    return [_part(builder, present(block), only_text) for block in array(content, "content")]


def _part(builder: Builder, block: JsonObject, only_text: bool) -> Content:
    defaults = {"detail": "auto"} if block.get("type") == "input_image" else {}
    read = structure(defaults | block, wire.InputPart) if "type" in block else Unknown(block)
    part: Content
    if isinstance(read, wire.InputText):
        part = Text(read.text)
    elif isinstance(read, Unknown) or only_text:
        return builder.stand_in(block)
    elif isinstance(read, wire.InputImage):
        detail = None if read.detail == "auto" else read.detail
        part = Image(url=read.image_url or None, file_id=read.file_id or None, detail=detail)
    elif read.file_data:
        part = inline_file(read.file_data, read.filename or None)
    else:
        url, file_id = read.file_url or None, read.file_id or None
        part = File(url=url, file_id=file_id, filename=read.filename or None)
    if read.prompt_cache_breakpoint:
        part = evolve(part, cache=CacheHint())
    return builder.with_fields(part, read.extra)


# Tools and output


def _tools(
    builder: Builder, raw: JsonObject, namespace: Namespace | None = None
) -> Iterator[AnyTool]:
    tool = present(raw)
    if "function" in tool or "input_schema" in tool:
        raise RequestError("this tool is in the format of another protocol.")
    match tool.get("type"):
        case "function":
            function = structure(with_parameters(tool), wire.FunctionTool)
            yield Tool.from_schema(
                function.name,
                function.parameters,
                description=tool.get("description"),
                strict=None if function.strict is UNSET else function.strict,
                namespace=namespace,
                **tool_settings("responses", _beyond(function, "parameters", "strict")),
            )
        case "custom":
            if tool.get("format") == {"type": "text"}:  # The default.
                del tool["format"]
            custom = structure(tool, wire.CustomTool)
            yield FreeformTool(
                custom.name,
                tool.get("description"),
                grammar=custom.format.definition if custom.format else None,
                syntax="regex" if custom.format and custom.format.syntax == "regex" else "lark",
                namespace=namespace,
                **tool_settings("responses", _beyond(custom, "format")),
            )
        case "namespace" if namespace is None and "name" in tool:
            group = Namespace(tool["name"], tool.get("description"))
            for member in array(tool.get("tools"), "tools"):
                yield from _tools(builder, member, group)
        case "tool_search" if (
            tool.keys() <= {"type", "execution"} and tool.get("execution") != "client"
        ):
            yield ToolSearch()
        case None:
            raise RequestError("a tool needs a type.")
        case _:
            yield HostedTool(raw, protocol="responses")


def _beyond(tool: wire.FunctionTool | wire.CustomTool, *read: str) -> JsonObject:
    taken = ("type", "name", "description", *read)
    return {key: value for key, value in unstructure(tool).items() if key not in taken}


def _tool_choice(builder: Builder) -> None:
    choice = builder.body.get("tool_choice")
    if choice in ("auto", "none", "required"):
        builder.settings["tool_choice"] = builder.body.pop("tool_choice")
    elif isinstance(choice, dict) and choice.get("type") in ("function", "custom"):
        name = structure(choice, wire.ToolChoice).name
        named = [tool for tool in builder.tools if getattr(tool, "name", None) == name]
        if len(named) == 1:  # Otherwise it is kept, like the choice of a hosted tool.
            builder.settings["tool_choice"] = ForcedTool(full_name(named[0]))
            del builder.body["tool_choice"]


def _output_format(builder: Builder) -> None:
    text = builder.body.get("text")
    shape = text.get("format") if isinstance(text, dict) else None
    if isinstance(shape, dict) and shape.get("type") == "json_schema":
        read = structure(present(builder.take_member("text", "format")), wire.JsonSchemaFormat)
        builder.leave_out(read.extra, "the output format")
        builder.settings["output"] = output_of(read)
