"""A run's state as JSON.

The same part is usually in the history and in a step, so parts are stored apart and referred to.
`dumps` puts them in a list in the same document. A driver with a store of its own can `pack` them
anywhere, and can store only what changed since an earlier state: then a field that is the same is
left out, a list is `[how many items it keeps, *new items]`, and open calls go by index.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import compress, count
from operator import is_not
from typing import Any, get_args

from attrs import asdict, evolve

from toolwire.core.charge import Charge
from toolwire.core.json_forms import from_json, to_json
from toolwire.core.messages import Message
from toolwire.core.parts import Part, ToolCall, ToolResult
from toolwire.core.readonly import read_only
from toolwire.core.response import Response, Step, StopReason
from toolwire.core.storage import (
    check_version,
    read_document,
    read_part,
    reading,
    require_type,
    write_part,
)
from toolwire.errors import HistoryError, RequestError
from toolwire.loop.calls import CallStatus, Needs, OpenCall
from toolwire.loop.rewrites import Snapshot
from toolwire.loop.state import RunState, StoredConversation
from toolwire.loop.turns import Input
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject

FORMAT = "toolwire.run"
VERSION = 2

_NO_PARTS = Message.assistant()
_EMPTY = RunState(())
_bool, _dict, _int, _list, _str = map(require_type, (bool, dict, int, list, str))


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
        return jsonio.dumps({"format": FORMAT, **pack(state, put), "parts": parts}).decode()
    except RequestError as error:
        raise HistoryError(f"The run's state cannot be stored. {error}") from None


def loads(text: str | bytes) -> RunState:
    """The state that `dumps` wrote, in this release or an earlier one."""
    document = read_document(text, "run state", FORMAT, VERSION)
    with reading("The run state is damaged"):
        parts = dict(enumerate(map(read_part, _list(document["parts"]))))
        return unpack(document, lambda index: parts[_int(index)])


def pack(state: RunState, put: Callable[[Part], Any], base: RunState | None = None) -> JsonObject:
    """`state` as JSON data, with `put(part)` in place of each part.

    Args:
        base: An earlier state. Only what differs from it is written.
    """
    return {"version": VERSION, **Writer(put).state(state, base)}


def unpack(data: JsonObject, get: Callable[[Any], Part], base: RunState | None = None) -> RunState:
    """The state that `pack` wrote, in any version. Call it inside `reading`."""
    check_version("run state", version := _dict(data).get("version", 1), VERSION)
    if version == 1:
        from toolwire.loop.version1 import upgraded

        return _checked(upgraded(data, Reader(get), base))
    return Reader(get).state(data, base)


def _optional(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else read(value)


def _one_of(literal: Any) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        if value not in get_args(literal):
            raise ValueError(f"expected one of {', '.join(get_args(literal))}")
        return value

    return read


def _texts(form: Any) -> tuple[str, ...]:
    return tuple(map(_str, _list(form)))


def _conversation(form: Any) -> StoredConversation:
    length = _optional(_int)(form["length"])
    return StoredConversation(_str(form["provider"]), _str(form["id"]), length)


# The fields that are written whole, with the reader of each.
SMALL_FIELDS: dict[str, Callable[[Any], Any]] = {
    "stop_reason": _one_of(StopReason),
    "halted": _bool,
    "conversation": _optional(_conversation),
    "max_calls": _optional(_int),
    "agent": _optional(_str),
    "asking": _texts,
    "turn_position": _int,
    "changes": lambda form: read_only({name: _dict(each) for name, each in _dict(form).items()}),
    "notes": lambda form: read_only(_dict(form)),
    "hooks_done": _texts,
    "side_effect": _bool,
    "retries": _int,
    "failures": _int,
    "calls_made": _int,
}
# The fields that mostly grow at the end, with the method that writes or reads one item.
_LISTS = {
    "history": "message",
    "queued": "message",
    "turn_prefix": "message",
    "snapshots": "snapshot",
    "inputs": "input",
    "steps": "step",
    "hook_responses": "response",
    "charges": "charge",
    "call_ids": "text",
}


class Writer:
    """Writes the values in a state, with `put(part)` in place of each part."""

    def __init__(self, put: Callable[[Part], Any]) -> None:
        self._put = put

    def state(self, state: RunState, base: RunState | None) -> JsonObject:
        old = base or _EMPTY
        data: JsonObject = {}
        for name in SMALL_FIELDS:
            if (value := getattr(state, name)) != getattr(old, name) or not base:
                data[name] = asdict(value) if isinstance(value, StoredConversation) else value
        if state.failed != old.failed:
            data["failed"] = state.failed
        for name, kind in _LISTS.items():
            if (items := getattr(state, name)) is not (before := getattr(old, name)) or not base:
                kept = _common_length(before, items)
                if kind == "step":
                    written = [self._step(items[n], before[n:]) for n in range(kept, len(items))]
                else:
                    written = [*map(getattr(self, kind), items[kept:])]
                data[name] = [kept, *written]
        if state.calls is not old.calls or not base:
            changed = _changed(dict(enumerate(old.calls)), dict(enumerate(state.calls)))
            data["open_calls"] = len(state.calls)
            data["calls"] = {str(index): self._call(state.calls[index]) for index in changed}
        if state.nested is not old.nested or not base:
            data["nested"] = dict.fromkeys(old.nested.keys() - state.nested.keys()) | {
                id: self.state(state.nested[id], old.nested.get(id))
                for id in _changed(old.nested, state.nested)
            }
        return data

    def message(self, value: Message) -> JsonObject:
        return {"role": value.role, "parts": [*map(self._put, value.parts)]}

    def response(self, value: Response[Any]) -> JsonObject:
        # The typed output is parsed again from the text when the run is resumed.
        bare = to_json(evolve(value, message=_NO_PARTS, outputs=()))
        return bare | {"message": self.message(value.message)}

    def input(self, value: Input) -> JsonObject:
        return asdict(value, recurse=False) | {"messages": [*map(self.message, value.messages)]}

    def snapshot(self, value: Snapshot) -> JsonObject:
        positions = [*map(list, value.positions)]
        return {"history": [*map(self.message, value.history)], "positions": positions}

    charge = staticmethod(to_json)
    text = staticmethod(str)

    def _step(self, value: Step, replaced: Sequence[Step]) -> JsonObject:
        """A step that has only gained its results does not repeat its response."""
        same = replaced and replaced[0].response is value.response
        return {
            "response": None if same else self.response(value.response),
            "results": [*map(self._put, value.results)],
            "rejected": value.rejected,
            "agent": value.agent,
        }

    def _call(self, value: OpenCall) -> JsonObject:
        form = {
            "call": self._put(value.call),
            "status": value.status,
            "needs": value.needs,
            "result": value.result and self._put(value.result),
            "edited": value.edited or None,
            "source": value.source and self._put(value.source),
            "handoff": value.handoff,
            "origin": value.origin,
        }
        return {key: item for key, item in form.items() if item is not None}


class Reader:
    """Reads what `Writer` wrote, with `get(reference)` giving each part."""

    def __init__(self, get: Callable[[Any], Part]) -> None:
        self._get = get

    def state(self, data: JsonObject, base: RunState | None) -> RunState:
        def has(name: str) -> bool:
            # A whole state must have every field that version 2 began with.
            return name in data or not (base or name == "snapshots")

        old = base or _EMPTY
        fields = {name: read(data[name]) for name, read in SMALL_FIELDS.items() if has(name)}
        if "failed" in data:
            fields["failed"] = _bool(data["failed"])
        for name in filter(has, _LISTS):
            kept, *forms = _list(data[name])
            if not 0 <= _int(kept) <= len(before := getattr(old, name)):
                raise ValueError(f"it continues {name} that an earlier record should have had")
            if name == "steps":
                items = [self.step(form, before[n:]) for n, form in enumerate(forms, kept)]
            else:
                items = [*map(getattr(self, _LISTS[name]), forms)]
            fields[name] = before[:kept] + tuple(items)
        if has("calls"):
            forms = _dict(data["calls"])
            fields["calls"] = tuple(
                self.call(forms[str(index)]) if str(index) in forms else old.calls[index]
                for index in range(_int(data["open_calls"]))
            )
        if has("nested"):
            nested = {**old.nested}
            for id, form in _dict(data["nested"]).items():
                if form is None:
                    del nested[id]
                else:
                    nested[id] = self.state(_dict(form), nested.get(id))
            fields["nested"] = nested
        return _checked(old._with(**fields))

    def message(self, form: JsonObject) -> Message:
        return Message(_str(form["role"]), [*map(self._get, _list(form["parts"]))])

    def response(self, form: JsonObject) -> Response[Any]:
        bare = from_json({**form, "message": {"role": "assistant", "parts": []}, "outputs": []})
        checked: Response[Any] = require_type(Response)(bare)
        return evolve(checked, message=self.message(form["message"]))

    def input(self, form: JsonObject) -> Input:
        messages = tuple(map(self.message, _list(form["messages"])))
        numbers = {name: _optional(_int)(form[name]) for name in ("step", "position")}
        texts = {name: _optional(_str)(form[name]) for name in ("id", "agent", "digest")}
        return Input(messages, turn=_int(form["turn"]), **numbers, **texts)

    def snapshot(self, form: JsonObject) -> Snapshot:
        history = tuple(map(self.message, _list(form["history"])))
        positions = tuple([(_int(number), _int(at)) for number, at in _list(form["positions"])])
        if not all(0 <= at <= len(history) for _, at in positions):
            raise ValueError("an input is outside its snapshot")
        return Snapshot(history, positions)

    def charge(self, form: JsonObject) -> Any:
        return require_type(Charge)(from_json(form))

    text = staticmethod(_str)

    def step(self, form: JsonObject, replaced: Sequence[Step] = ()) -> Step:
        same = form["response"] is None
        return Step(
            replaced[0].response if same else self.response(form["response"]),
            [self._part(reference, ToolResult) for reference in _list(form["results"])],
            rejected=_bool(form["rejected"]),
            agent=_optional(_str)(form.get("agent")),
        )

    def call(self, form: JsonObject) -> OpenCall:
        status = _one_of(CallStatus)(form["status"])
        return OpenCall(
            self._part(form["call"], ToolCall),
            status,
            self._part(form["result"], ToolResult) if status == "answered" else None,
            "edited" in form,
            self._part(form["source"], ToolCall) if "source" in form else None,
            # Version 1 did not say whether a run asks, so its undecided calls wait for a decision.
            needs=_one_of(Needs)(form.get("needs", "approval")),
            handoff=_optional(_str)(form.get("handoff")),
            origin=_optional(_str)(form.get("origin")),
        )

    def _part(self, reference: Any, kind: type) -> Any:
        return require_type(kind)(self._get(reference))


def _checked(state: RunState) -> RunState:
    if state.calls:
        asked = state.steps[-1].response.tool_calls if state.steps else []
        if [open_call.call.id for open_call in state.calls] != [call.id for call in asked]:
            raise ValueError("its open calls are not those of its last reply")
        if not all(id in state.nested for id in state._delegated()):
            raise ValueError("a sub-agent's state is missing")
    return state


def _changed(old: Mapping[Any, object], new: Mapping[Any, object]) -> list[Any]:
    return [*compress(new, map(is_not, map(old.get, new), new.values()))]


def _common_length(old: Sequence[object], new: Sequence[object]) -> int:
    return next(compress(count(), map(is_not, old, new)), min(len(old), len(new)))
