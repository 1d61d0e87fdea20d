"""Converts a tool call's arguments between JSON text and a dict."""

import re
from typing import Any

from toolwire.core.parts import ToolCall
from toolwire.errors import DecodeError
from toolwire.runtime import jsonio

_PLACEHOLDER = re.compile(r'\s*+(?:null|""|\{\s*\}|\[\s*\])?\s*')


def is_placeholder(raw: str) -> bool:
    """Whether `raw` is one of the ways in which servers write "no arguments"."""
    return _PLACEHOLDER.fullmatch(raw) is not None


def parse_arguments(raw: str, max_depth: int = jsonio.MAX_DEPTH) -> dict[str, Any] | None:
    """The JSON object in `raw`, or `None` if there is none."""
    try:
        value = jsonio.loads(raw, max_depth)
    except DecodeError:
        return None
    return value if isinstance(value, dict) else None


def arguments_object(call: ToolCall) -> dict[str, Any]:
    """The call's arguments as a dict, for protocols that require one. Empty if unparseable."""
    if call.freeform:
        return {"input": call.raw_arguments}
    return parse_arguments(call.raw_arguments) or {}


def arguments_json(call: ToolCall) -> str:
    """The call's arguments as valid JSON text, for servers that reject anything else."""
    if call.arguments is not None and not call.freeform:
        return call.raw_arguments
    return jsonio.dumps(arguments_object(call)).decode()
