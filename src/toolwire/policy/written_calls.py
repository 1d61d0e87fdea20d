"""Finds tool calls that a model wrote as text, or that its server failed to parse.

A call that is quoted must not run. So calls count only at the very end of a reply: either after a
chat template's marker that begins a line, or as the whole reply.
"""

import json
import re
from typing import Any, TypeAlias

from toolwire.errors import DecodeError
from toolwire.runtime import digits
from toolwire.tools.answers import without_thinking

Written: TypeAlias = tuple[str, Any]
"""A tool's name, and its arguments as JSON data."""

# The markers of Hermes and Qwen, of Mistral, and of Llama.
_MARKER = r"<tool_call>|\[TOOL_CALLS\]|<\|python_tag\|>|(?=<function=)"
_FIRST_MARKER = re.compile(rf"^[ \t]*(?:{_MARKER})", re.MULTILINE)
_BETWEEN_CALLS = re.compile(rf"(?:\s|[,;]|</tool_call>|</function>|{_MARKER})*")
_NAME = re.compile(r"<function=([\w-]+)>\s*|([\w-]+)\[ARGS\]")
_PARAMETER = re.compile(r"<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>\s*", re.DOTALL)
_FENCED = re.compile(r"```[\w-]*\s(.*?)(?:```)?", re.DOTALL)
_DECODER = json.JSONDecoder()


def find_calls(text: str, *, bare: bool) -> tuple[str, list[Written]]:
    """The text before the calls, and the calls. There are none unless all of them can be read.

    Args:
        bare: A reply that is nothing but a call's JSON counts, with no marker.
    """
    answer = without_thinking(text).strip()
    marker = _FIRST_MARKER.search(answer)
    if marker and answer.count("```", 0, marker.start()) % 2 == 0:
        start, source = marker.start(), answer[marker.start() :]
    elif bare:
        fenced = _FENCED.fullmatch(answer)
        start, source = 0, fenced[1] if fenced else answer
    else:
        return text, []
    try:
        calls = _read_all(source)
    except (ValueError, DecodeError, RecursionError):
        return text, []
    return text.rstrip().removesuffix(answer[start:]).rstrip(), calls


def _read_all(source: str) -> list[Written]:
    calls: list[Written] = []
    position = 0
    while (position := _skip_markers(source, position)) < len(source):
        if not (named := _NAME.match(source, position)):
            value, position = _read_json(source, position)
            calls += _from_json(value)
        elif source.startswith("{", named.end()):
            arguments, position = _read_json(source, named.end())
            calls.append((named[1] or named[2], arguments))
        else:
            arguments, position = {}, named.end()
            while parameter := _PARAMETER.match(source, position):
                arguments[parameter[1]], position = parameter[2], parameter.end()
            if not source.startswith("</function>", position):
                raise ValueError("The call is not closed.")
            calls.append((named[1], arguments))
    return calls


def _skip_markers(source: str, position: int) -> int:
    skipped = _BETWEEN_CALLS.match(source, position)
    return skipped.end() if skipped else position


def _read_json(source: str, start: int) -> tuple[Any, int]:
    end = _DECODER.raw_decode(source, start)[1]
    return digits.loads(source[start:end].encode(), always=True), end


def _from_json(value: Any) -> list[Written]:
    match value:
        case list(items) | {"tool_calls": list(items)}:
            return [call for item in items for call in _from_json(item)]
        case {"function": dict(function)}:
            return _from_json(function)
        case {"name": str(name), **rest}:
            # With any other key, such as a description, it may be a tool's definition.
            keys = rest.keys() - {"id", "type"}
            if keys in ({"arguments"}, {"parameters"}):
                return [(name, rest[keys.pop()])]
    raise ValueError("This is not a call.")
