"""Refusing requests as OpenAI and Anthropic do, with their statuses and codes but our wording."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from toolwire.core.definitions import ToolDefinition
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict import Dialect, check, check_tools
from toolwire.testing.apis.framing import Api
from toolwire.testing.script import ErrorReply, ReceivedRequest
from toolwire.testing.state import ResponseStore

_NAME = re.compile(r"[A-Za-z0-9_-]+")
_MAX_CHAT_TOOLS = 128
_MAX_NAME_LENGTH = 128  # Of a tool, on Responses and Messages.
_MAX_CHAT_NAME_LENGTH = 64
_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")

_Errors = Iterator[ErrorReply]


def refusal(api: Api, request: ReceivedRequest, store: ResponseStore) -> ErrorReply | None:
    """The first reason to refuse a request whose body is a JSON object, if there is one."""
    body = request.json
    if api == "responses":
        errors = chain(
            _websocket_frame(request), _responses_tools(body), _responses_history(request, store)
        )
    elif api == "chat":
        errors = chain(_chat_tools(body), _chat_history(body))
    else:
        errors = chain(_messages_tools(body), _messages_history(body))
    return next(chain(_array_fields(body), errors), None)


def _error(message: str, param: str | None = None, code: str | None = None) -> ErrorReply:
    return ErrorReply(400, message, code=code, param=param)


def _object(value: Any, *path: str) -> JsonObject:
    for key in path:
        value = _object(value).get(key)
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[JsonObject]:
    return [_object(item) for item in value] if isinstance(value, list) else []


def _array_fields(body: JsonObject) -> _Errors:
    for key in ("tools", "messages"):
        if body.get(key) is not None and body[key] != _objects(body[key]):
            yield _error(f"{key} must be an array of objects.", key, "invalid_type")


def _violation(schema: Any, strict: Any, dialect: Dialect) -> str | None:
    violations = check(schema, dialect, strict=strict is True)
    return f"at #{violations[0].pointer}, {violations[0].message}." if violations else None


def _openai_tool(tool: JsonObject, param: str, longest_name: int) -> _Errors:
    name = tool.get("name")
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        message = f"Invalid '{param}.name': use only letters, digits, '_' and '-'."
        yield _error(message, f"{param}.name", "invalid_value")
    elif len(name) > longest_name:
        message = f"Invalid '{param}.name': it is longer than {longest_name} characters."
        yield _error(message, f"{param}.name", "string_above_max_length")
    schema = tool.get("parameters")
    if schema is not None and (why := _violation(schema, tool.get("strict"), "openai")):
        message = f"Invalid schema for function '{name}': {why}"
        yield _error(message, f"{param}.parameters", "invalid_function_parameters")


def _openai_format(output: JsonObject, param: str, code: str | None) -> _Errors:
    if output.get("strict") and (why := _violation(output.get("schema"), True, "openai")):
        message = f"Invalid schema for response_format '{output.get('name')}': {why}"
        yield _error(message, param, code)


def _websocket_frame(request: ReceivedRequest) -> _Errors:
    if request.method != "WEBSOCKET":
        return
    if request.json.get("type") != "response.create":
        yield _error("A frame's type must be 'response.create'.", "type", "invalid_value")
    if request.json.get("background"):
        message = "A WebSocket has no background responses."
        yield _error(message, "background", "unsupported_parameter")


def _responses_tools(body: JsonObject) -> _Errors:
    for index, tool in enumerate(_objects(body.get("tools"))):
        if tool.get("type") in ("function", "custom"):
            yield from _openai_tool(tool, f"tools[{index}]", _MAX_NAME_LENGTH)
    output = _object(body, "text", "format")
    yield from _openai_format(output, "text.format.schema", "invalid_json_schema")


def _responses_history(request: ReceivedRequest, store: ResponseStore) -> _Errors:
    items = _objects(request.json.get("input"))
    calls = [item.get("call_id") for item in items if item.get("type") in _CALLS]
    results = [item.get("call_id") for item in items if item.get("type") in _RESULTS]
    if (previous := request.json.get("previous_response_id")) is not None:
        if stored := store.find(str(previous), request):
            calls += stored.call_ids
        else:
            message = f"No previous response has the id '{previous}'."
            yield _error(message, "previous_response_id", "previous_response_not_found")
    for call in _missing(calls, results):
        yield _error(f"The call {call} has no tool output.", "input")
    # An item reference or a stored conversation may hold a call that is not in this request.
    hidden = request.json.get("conversation") or any(
        item.get("type") == "item_reference" for item in items
    )
    for result in () if hidden else _missing(results, calls):
        yield _error(f"The tool output for {result} answers no call.", "input")


def _chat_tools(body: JsonObject) -> _Errors:
    tools = _objects(body.get("tools"))
    if len(tools) > _MAX_CHAT_TOOLS:
        message = f"Invalid 'tools': there are {len(tools)}, and the most is {_MAX_CHAT_TOOLS}."
        yield _error(message, "tools", "array_above_max_length")
    for index, tool in enumerate(tools):
        if (kind := tool.get("type")) in ("function", "custom"):
            yield from _openai_tool(
                _object(tool, kind), f"tools[{index}].{kind}", _MAX_CHAT_NAME_LENGTH
            )
    output = _object(body, "response_format", "json_schema")
    yield from _openai_format(output, "response_format", None)


def _chat_history(body: JsonObject) -> _Errors:
    waiting: list[Any] = []
    for index, message in enumerate([*_objects(body.get("messages")), {}]):
        param = f"messages.[{index}].role"
        if message.get("role") != "tool":
            for call in waiting:
                yield _error(f"A tool message must follow the call {call}.", param)
            waiting = [call.get("id") for call in _objects(message.get("tool_calls"))]
        elif (result := message.get("tool_call_id")) in waiting:
            waiting.remove(result)
        else:
            yield _error(f"The tool message for {result} answers no call before it.", param)


def _messages_tools(body: JsonObject) -> _Errors:
    strict_tools = []
    for index, tool in enumerate(_objects(body.get("tools"))):
        if tool.get("type") not in (None, "custom"):
            continue
        name = tool.get("name")
        if not (isinstance(name, str) and _NAME.fullmatch(name) and len(name) <= _MAX_NAME_LENGTH):
            yield _error(f"tools.{index}.custom.name: use 1 to 128 letters, digits, '_' and '-'.")
        if why := _violation(tool.get("input_schema"), tool.get("strict"), "anthropic"):
            yield _error(f"tools.{index}.custom.input_schema: {why}")
        if tool.get("strict") is True:
            strict_tools.append(ToolDefinition(str(name), None, tool["input_schema"], True))
    for violation in check_tools(strict_tools, "anthropic"):
        yield _error(f"The schema is too complex: {violation.message}.")
    output = _object(body, "output_config", "format")
    if output and (why := _violation(output.get("schema"), True, "anthropic")):
        yield _error(f"output_config.format.schema: {why}")


def _messages_history(body: JsonObject) -> _Errors:
    waiting: list[Any] = []
    messages = _objects(body.get("messages"))
    for index, message in enumerate([*messages, {}]):
        blocks = _objects(message.get("content"))
        for result in [b.get("tool_use_id") for b in blocks if b.get("type") == "tool_result"]:
            if result in waiting:
                waiting.remove(result)
            else:
                yield _error(f"messages.{index}: the tool_result {result} answers no tool_use.")
        # Consecutive messages with the same role count as one turn.
        following = messages[index + 1].get("role") if index + 1 < len(messages) else None
        if message.get("role") == "assistant":
            waiting += [block.get("id") for block in blocks if block.get("type") == "tool_use"]
        elif following != message.get("role") or not message:
            for call in waiting:
                yield _error(f"messages.{index}: a tool_result must follow the tool_use {call}.")


def _missing(ids: list[Any], among: list[Any]) -> list[Any]:
    known = set(map(str, among))
    return [id for id in ids if str(id) not in known]
