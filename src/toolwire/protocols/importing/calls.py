"""Tool calls and results as other libraries store them: read if unambiguous, otherwise refused.

Frameworks keep histories that look like a provider's, but spell calls differently: LangChain has
`args`, Ollama has `tool_name`, and JavaScript libraries have `toolCallId`. Replies are decoded
leniently, so without these checks such a call would lose its name or arguments in silence.
"""

from attrs import evolve

from toolwire.core.parts import ToolCall
from toolwire.errors import RequestError
from toolwire.runtime.jsonio import JsonObject

NAME = ("name", "tool_name", "toolName", "function_name")
CALL_ID = ("tool_call_id", "toolCallId", "call_id", "callId", "tool_use_id", "toolUseId")
IS_ERROR = ("is_error", "isError")
_ARGUMENTS = ("arguments", "args", "input", "parameters", "partial_json")

# Where other libraries put what a message or a result says.
_CONTENT = ("parts", "text", "output", "result", "response")

# A call's fields that never hold its arguments.
_ABOUT_A_CALL = {
    *("id", "call_id", "name", "type", "index", "status", "namespace", "description"),
    *("caller", "created_by", "cache_control", "extra_content", "provider_specific_fields"),
}
# Keys and types that mark a call or a result, without case or punctuation.
_MARKS = {
    *("toolcall", "toolcalls", "invalidtoolcall", "invalidtoolcalls", "toolcallid", "tooluse"),
    *("toolresult", "toolresults", "toolcallresult", "toolresponses", "toolreturn"),
    *("toolinvocation", "toolinvocations", "dynamictool"),
    *("functioncall", "functionresponse", "functionresult", "functioncallresult"),
}


def take(data: JsonObject, spellings: tuple[str, ...]) -> object:
    """Remove the one value that `data` has under any of these keys."""
    given = {key: data.pop(key) for key in spellings if key in data}
    filled = {key: value for key, value in given.items() if value}
    first = next(iter((filled or given).values()), None)
    if any(value != first for value in filled.values()):
        raise RequestError(f"{' and '.join(map(repr, filled))} disagree.")
    return first


def take_text(data: JsonObject, spellings: tuple[str, ...]) -> str | None:
    """As `take`, for a name or an id."""
    if not isinstance(value := take(data, spellings), str | None):
        raise RequestError(f"{spellings[0]} must be a string, not {type(value).__name__}.")
    return value


def respelled(call: JsonObject, id_key: str, arguments_key: str) -> JsonObject:
    """A stored call with its id, name and arguments under the keys that the protocol uses."""
    rest = dict(call)
    name, arguments = take_text(rest, NAME), take(rest, _ARGUMENTS)
    if not name:
        raise RequestError(f"a tool call has no name. Its fields are: {', '.join(call)}.")
    if call_id := take_text(rest, CALL_ID):
        rest[id_key] = call_id
    if arguments is not None:
        return rest | {"name": name, arguments_key: arguments}
    if unread := [key for key, value in rest.items() if value and key not in _ABOUT_A_CALL]:
        raise RequestError(f"the call of {name!r} has {unread[0]!r}, but no {arguments_key!r}.")
    return rest | {"name": name}


def refuse_calls_in(value: object) -> None:
    """Refuse data that is about to be left out or kept as it is, if it holds a call or a result."""
    if isinstance(value, list):
        for item in value:
            refuse_calls_in(item)
    elif isinstance(value, dict):
        for mark in (value.get("type"), *(key for key in value if value[key])):
            if isinstance(mark, str) and "".join(filter(str.isalpha, mark.lower())) in _MARKS:
                raise RequestError(
                    f"{mark!r} holds a tool call or result in another library's format. "
                    "Convert the history to the provider's format with that library first."
                )
        refuse_calls_in(list(value.values()))


def refuse_content_in(fields: JsonObject) -> None:
    """Refuse the unread fields of a message or result with no content, if one holds it instead."""
    for key in _CONTENT:
        if fields.get(key) not in (None, "", [], {}):  # A tool may return 0 or false.
            raise RequestError(f"it has {key!r}, but no 'content'. Is it of another library?")


class OpenCalls:
    """Finds the call that each result answers: by id, else by the tool's name, else by position."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}  # Of every call so far, by id.
        self._open: list[tuple[str, ToolCall]] = []  # Each with the id that it was stored under.
        self._guessed = False

    def add(self, call: ToolCall) -> ToolCall:
        """Open a call. It gets a new id if another open call has the same."""
        stored_id = call.id
        if any(id == stored_id for id, _ in self._open):
            call = evolve(call, id=f"{stored_id}_{len(self._open)}")
        self._open.append((stored_id, call))
        self.names[call.id] = call.name
        return call

    def answer(self, call_id: str | None, name: str | None) -> tuple[str, str]:
        """Close the call that a result is for, and return its id and name."""
        found = [call for id, call in self._open if id == call_id or not call_id]
        if name and (not call_id or name in self.names.values()):
            named = [call for call in found if call.name == name]
            if call_id and found and not named:
                raise RequestError(f"a result of {name!r} has the id of {found[0].name!r}'s call.")
            found = named
        if not found:
            if not call_id:
                raise RequestError("a tool's result has no call id, and follows no open call.")
            if self._guessed:
                raise _ambiguous()
            return call_id, self.names.get(call_id) or name or "unknown"
        self._guessed |= len(found) > 1
        self._open = [entry for entry in self._open if entry[1] is not found[0]]
        return found[0].id, found[0].name

    def close(self) -> None:
        """End the turn. Pairing by position is right only if every call got a result."""
        if self._guessed and self._open:
            raise _ambiguous()
        self._open, self._guessed = [], False


def _ambiguous() -> RequestError:
    return RequestError("a tool's result could answer several calls. Give it its call's id.")
