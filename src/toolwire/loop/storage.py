"""A run's state as JSON.

The same part is usually in the history and in a step, so parts are stored apart and referred to.
`dumps` puts them in a list in the same document. A driver with a store of its own can `pack` them
anywhere, and can store only what changed since an earlier state.
"""

from collections.abc import Callable, Sequence
from itertools import compress, count
from operator import is_not
from typing import Any, get_args

from attrs import asdict, evolve

from toolwire.core.json_forms import from_json, to_json
from toolwire.core.messages import Message
from toolwire.core.parts import Part, ToolCall, ToolResult
from toolwire.core.response import Response, Step, StopReason
from toolwire.core.storage import read_document, read_part, reading, require_type, write_part
from toolwire.errors import HistoryError, RequestError
from toolwire.loop.state import CallStatus, OpenCall, RunState, StoredConversation
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject

FORMAT = "toolwire.run"
VERSION = 1

_NO_PARTS = Message.assistant()
_list, _int, _str = require_type(list), require_type(int), require_type(str)


def dumps(state: RunState) -> str:
    """`state` as one JSON document."""
    parts: list[JsonObject] = []
    indexes: dict[int, int] = {}

    def put(part: Part) -> int:
        if id(part) not in indexes:
            indexes[id(part)] = len(parts)
            parts.append(write_part(part))
        return indexes[id(part)]

    try:
        document = {"format": FORMAT, "version": VERSION, **pack(state, put), "parts": parts}
        return jsonio.dumps(document).decode()
    except RequestError as error:
        raise HistoryError(f"The run's state cannot be stored. {error}") from None


def loads(text: str | bytes) -> dict[str, Any]:
    """The fields of the state that `dumps` wrote."""
    document = read_document(text, "run state", FORMAT, VERSION)
    with reading("The run state is damaged"):
        parts = dict(enumerate(map(read_part, _list(document["parts"]))))
        return unpack(document, lambda index: parts[_int(index)])


def pack(state: RunState, put: Callable[[Part], Any], base: RunState | None = None) -> JsonObject:
    """`state` as JSON data, with `put(part)` in place of each part.

    Args:
        base: An earlier state. The messages and steps that begin both are only counted.
    """

    def message(value: Message) -> JsonObject:
        return {"role": value.role, "parts": [*map(put, value.parts)]}

    def response(value: Response[Any]) -> JsonObject:
        # The typed output is parsed again from the text when the run is resumed.
        bare = to_json(evolve(value, message=_NO_PARTS, outputs=()))
        return bare | {"message": message(value.message)}

    def step(value: Step) -> JsonObject:
        results = [*map(put, value.results)]
        return {
            "response": response(value.response),
            "results": results,
            "rejected": value.rejected,
        }

    def open_call(value: OpenCall) -> JsonObject:
        result = None if value.result is None else put(value.result)
        form = {"call": put(value.call), "status": value.status, "result": result}
        form |= {"edited": True} if value.edited else {}
        return form | ({"source": put(value.source)} if value.source else {})

    data: JsonObject = {
        "stop_reason": state.stop_reason,
        "calls": [*map(open_call, state.calls)],
        "queued": [*map(message, state.queued)],
        "conversation": asdict(state.conversation) if state.conversation else None,
    }
    if state.max_calls is not None:
        data["max_calls"] = state.max_calls
    writers: dict[str, Any] = {"history": message, "steps": step, "hook_responses": response}
    for name, write in writers.items():
        values, kept = getattr(state, name), 0
        if base:
            data[f"kept_{name}"] = kept = _common_length(getattr(base, name), values)
        data[name] = [*map(write, values[kept:])]
    return data


def unpack(
    data: JsonObject, get: Callable[[Any], Part], base: RunState | None = None
) -> JsonObject:
    """The fields of the state that `pack` wrote. Call it inside `reading`."""

    def part(reference: Any, kind: type) -> Any:
        return require_type(kind)(get(reference))

    def message(value: JsonObject) -> Message:
        return Message(_str(value["role"]), [*map(get, _list(value["parts"]))])

    def response(value: JsonObject) -> Response[Any]:
        bare = from_json({**value, "message": {"role": "assistant", "parts": []}, "outputs": []})
        checked: Response[Any] = require_type(Response)(bare)
        return evolve(checked, message=message(value["message"]))

    def step(value: JsonObject) -> Step:
        results = tuple(part(reference, ToolResult) for reference in _list(value["results"]))
        rejected = require_type(bool)(value["rejected"])
        return Step(response(value["response"]), results, rejected=rejected)

    def open_call(value: JsonObject) -> OpenCall:
        status = _one_of(CallStatus, value["status"])
        result = part(value["result"], ToolResult) if status == "answered" else None
        source = part(value["source"], ToolCall) if "source" in value else None
        return OpenCall(part(value["call"], ToolCall), status, result, "edited" in value, source)

    fields: JsonObject = {
        "stop_reason": _one_of(StopReason, data["stop_reason"]),
        "calls": tuple(map(open_call, _list(data["calls"]))),
        "queued": tuple(map(message, _list(data["queued"]))),
        "conversation": _read_conversation(data["conversation"]),
        "max_calls": _int(data["max_calls"]) if "max_calls" in data else None,
    }
    readers: dict[str, Any] = {"history": message, "steps": step, "hook_responses": response}
    for name, read in readers.items():
        kept = getattr(base, name)[: _int(data[f"kept_{name}"])] if base else ()
        fields[name] = kept + tuple(map(read, _list(data[name])))
    asked = fields["steps"][-1].response.tool_calls if fields["steps"] else []
    if fields["calls"] and [c.call.id for c in fields["calls"]] != [call.id for call in asked]:
        raise ValueError("its open calls are not those of its last reply")
    return fields


def _read_conversation(value: Any) -> StoredConversation | None:
    if value is None:
        return None
    length = None if value["length"] is None else _int(value["length"])
    return StoredConversation(_str(value["provider"]), _str(value["id"]), length)


def _one_of(literal: Any, value: Any) -> Any:
    if value not in get_args(literal):
        raise ValueError(f"expected one of {', '.join(get_args(literal))}")
    return value


def _common_length(old: Sequence[object], new: Sequence[object]) -> int:
    if old is new:
        return len(old)
    return next(compress(count(), map(is_not, old, new)), min(len(old), len(new)))
