"""What Google's Gemini API refuses."""

import re
from typing import Any

from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.apis.gemini import is_before_gemini_3
from toolwire.testing.refusals.common import (
    Errors,
    invalid,
    is_name,
    objects,
)
from toolwire.testing.script import ReceivedRequest

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]*")
_MAX_NAME_LENGTH = 128
_MAX_DECLARATIONS = 512


def gemini(request: ReceivedRequest) -> Errors:
    """The reasons to refuse a request."""
    yield from _tools(request.json)
    contents = _repeated(request.json, "contents")
    if not contents:
        yield invalid("contents must hold at least one turn.")
    yield from _history(contents)
    if not is_before_gemini_3(request):
        yield from _signatures(contents)


def _field(value: JsonObject, name: str) -> Any:
    """The API reads each field in camel case or in snake case."""
    return value.get(name, value.get(re.sub("([A-Z])", r"_\1", name).lower()))


def _repeated(value: JsonObject, name: str) -> list[JsonObject]:
    """The API takes a lone object in place of an array of one."""
    found = _field(value, name)
    return [found] if isinstance(found, dict) else objects(found)


def _parts_with(content: JsonObject, name: str) -> list[JsonObject]:
    return [part for part in _repeated(content, "parts") if _field(part, name) is not None]


def _tools(body: JsonObject) -> Errors:
    for position, tool in enumerate(_repeated(body, "tools")):
        where = f"tools[{position}].function_declarations"
        functions = _repeated(tool, "functionDeclarations")
        if len(functions) > _MAX_DECLARATIONS:
            yield invalid(f"{where}: there are {len(functions)}; the most is {_MAX_DECLARATIONS}.")
        for index, function in enumerate(functions):
            if not is_name(function.get("name"), _MAX_NAME_LENGTH, _NAME):
                yield invalid(
                    f"{where}[{index}].name: begin with a letter or '_', and use at most "
                    f"{_MAX_NAME_LENGTH} letters, digits, '_', '.', ':' and '-'."
                )
            schema = _field(function, "parametersJsonSchema")
            if schema is not None and not isinstance(schema, dict):
                yield invalid(f"{where}[{index}].parameters_json_schema must be an object.")


def _history(contents: list[JsonObject]) -> Errors:
    """Calls and responses are paired by count, since they may have no ids."""
    calls = 0
    for index, content in enumerate([*contents, {}]):
        where = f"contents[{index}]"
        if content.get("role") not in (None, "", "user", "model", "function", "tool"):
            yield invalid(f"{where}.role must be 'user' or 'model'.")
        if index < len(contents) and not _repeated(content, "parts"):
            yield invalid(f"{where}.parts must not be empty.")
        if content.get("role") == "model":  # Consecutive turns of the model count as one.
            calls += len(_parts_with(content, "functionCall"))
            if calls and index == 0:
                yield invalid(f"{where}: a function call must follow a user's turn or a response.")
            continue
        if (responses := len(_parts_with(content, "functionResponse"))) != calls:
            yield invalid(
                f"{where} has {responses} function responses, for {calls} calls in the turn before."
            )
        calls = 0


def _signatures(contents: list[JsonObject]) -> Errors:
    """Each step since the user last spoke must have a signature on its first call."""
    for index, content in reversed(list(enumerate(contents))):
        if content.get("role") != "model" and not _parts_with(content, "functionResponse"):
            return
        calls = _parts_with(content, "functionCall")
        if calls and not _field(calls[0], "thoughtSignature"):
            yield invalid(f"contents[{index}]: the first function call has no thought_signature.")
