"""What OpenAI's Responses and Chat Completions APIs refuse."""

from typing import Any

from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.refusals.common import (
    NAME,
    Errors,
    invalid,
    missing,
    object_at,
    objects,
    violation,
)
from toolwire.testing.script import ReceivedRequest
from toolwire.testing.state import ResponseStore

_MAX_CHAT_TOOLS = 128
_MAX_NAME_LENGTH = 128
_MAX_CHAT_NAME_LENGTH = 64
_CALLS = ("function_call", "custom_tool_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")


def responses(request: ReceivedRequest, store: ResponseStore) -> Errors:
    """The reasons to refuse a Responses request."""
    yield from _websocket_frame(request)
    yield from _responses_tools(request.json)
    yield from _responses_history(request, store)


def chat(body: JsonObject) -> Errors:
    """The reasons to refuse a Chat request."""
    yield from _chat_tools(body)
    yield from _chat_history(body)


def _tool(tool: JsonObject, param: str, longest_name: int) -> Errors:
    name = tool.get("name")
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        message = f"Invalid '{param}.name': use only letters, digits, '_' and '-'."
        yield invalid(message, f"{param}.name", "invalid_value")
    elif len(name) > longest_name:
        message = f"Invalid '{param}.name': it is longer than {longest_name} characters."
        yield invalid(message, f"{param}.name", "string_above_max_length")
    schema = tool.get("parameters")
    if schema is not None and (why := violation(schema, tool.get("strict"), "openai")):
        message = f"Invalid schema for function '{name}': {why}"
        yield invalid(message, f"{param}.parameters", "invalid_function_parameters")


def _format(output: JsonObject, param: str, code: str | None) -> Errors:
    if output.get("strict") and (why := violation(output.get("schema"), True, "openai")):
        message = f"Invalid schema for response_format '{output.get('name')}': {why}"
        yield invalid(message, param, code)


def _websocket_frame(request: ReceivedRequest) -> Errors:
    if request.method != "WEBSOCKET":
        return
    if request.json.get("type") != "response.create":
        yield invalid("A frame's type must be 'response.create'.", "type", "invalid_value")
    if request.json.get("background"):
        message = "A WebSocket has no background responses."
        yield invalid(message, "background", "unsupported_parameter")


def _responses_tools(body: JsonObject) -> Errors:
    for index, tool in enumerate(objects(body.get("tools"))):
        if tool.get("type") in ("function", "custom"):
            yield from _tool(tool, f"tools[{index}]", _MAX_NAME_LENGTH)
        elif tool.get("type") == "namespace":
            for place, member in enumerate(objects(tool.get("tools"))):
                yield from _tool(member, f"tools[{index}].tools[{place}]", _MAX_NAME_LENGTH)
    output = object_at(body, "text", "format")
    yield from _format(output, "text.format.schema", "invalid_json_schema")


def _responses_history(request: ReceivedRequest, store: ResponseStore) -> Errors:
    items = objects(request.json.get("input"))
    calls = [item.get("call_id") for item in items if item.get("type") in _CALLS]
    results = [item.get("call_id") for item in items if item.get("type") in _RESULTS]
    if (previous := request.json.get("previous_response_id")) is not None:
        if stored := store.find(str(previous), request):
            calls += stored.call_ids
        else:
            message = f"No previous response has the id '{previous}'."
            yield invalid(message, "previous_response_id", "previous_response_not_found")
    for call in missing(calls, results):
        yield invalid(f"The call {call} has no tool output.", "input")
    # An item reference or a stored conversation may hold a call that is not in this request.
    hidden = request.json.get("conversation") or any(
        item.get("type") == "item_reference" for item in items
    )
    for result in () if hidden else missing(results, calls):
        yield invalid(f"The tool output for {result} answers no call.", "input")


def _chat_tools(body: JsonObject) -> Errors:
    tools = objects(body.get("tools"))
    if len(tools) > _MAX_CHAT_TOOLS:
        message = f"Invalid 'tools': there are {len(tools)}, and the most is {_MAX_CHAT_TOOLS}."
        yield invalid(message, "tools", "array_above_max_length")
    for index, tool in enumerate(tools):
        if (kind := tool.get("type")) in ("function", "custom"):
            yield from _tool(object_at(tool, kind), f"tools[{index}].{kind}", _MAX_CHAT_NAME_LENGTH)
    output = object_at(body, "response_format", "json_schema")
    yield from _format(output, "response_format", None)


def _chat_history(body: JsonObject) -> Errors:
    waiting: list[Any] = []
    for index, message in enumerate([*objects(body.get("messages")), {}]):
        param = f"messages.[{index}].role"
        if message.get("role") != "tool":
            for call in waiting:
                yield invalid(f"A tool message must follow the call {call}.", param)
            waiting = [call.get("id") for call in objects(message.get("tool_calls"))]
        elif (result := message.get("tool_call_id")) in waiting:
            waiting.remove(result)
        else:
            yield invalid(f"The tool message for {result} answers no call before it.", param)
