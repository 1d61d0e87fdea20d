"""A policy that repairs the tool calls that small models get nearly right.

Unlike the other policies, it leaves the request alone and works on the reply, before anything acts
on that. A repair only changes how something was written. It never guesses a name or a value.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from secrets import token_hex
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import evolve

from toolwire.core.definitions import full_name
from toolwire.core.messages import Message
from toolwire.core.parts import Part, Text, ToolCall
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.errors import DecodeError
from toolwire.policy.repairs import function_tool
from toolwire.policy.written_calls import find_calls
from toolwire.prepare.policies import reply_rewrites
from toolwire.runtime import digits
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.schema.references import Resolve, resolver
from toolwire.strict.schema.syntax import TYPES, child, is_of_type, types_of
from toolwire.tools import Tool
from toolwire.tools.schemas import CompiledSchema, compiled

if TYPE_CHECKING:
    from toolwire.providers import Model

T = TypeVar("T")

_WRAPPERS = ("arguments", "parameters")
_PYTHON_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
_MAX_ENCODINGS = 3


def repair_calls(request: Request[T], model: Model) -> Request[T]:
    """Repair calls that are nearly right, and say so in the response's `warnings`.

    It reads a call that was written as text, decodes arguments that were encoded twice, and
    converts a value that has the wrong JSON type, such as "3" for 3.
    """
    if (rewrites := reply_rewrites.get()) is None:
        warning = "repair_calls repairs nothing unless a client's `policy` calls it."
        return evolve(request, warnings=(*request.warnings, warning))
    rewrites.append(_repair_reply)
    return request


def _repair_reply(response: Response[Any], request: Request[Any]) -> Response[Any]:
    functions = filter(None, map(function_tool, request.tools))
    tools = {full_name(tool): tool for tool in functions}
    notes: list[str] = []
    parts: list[Part] = list(response.message.parts)
    may_call = tools and request.tool_choice != "none" and not response.refusal
    if may_call and response.finish_reason == "stop" and not response.tool_calls:
        # With an output schema, bare JSON is the answer.
        prose, written = find_calls(response.text, bare=request.output is None)
        if written and all(name in tools for name, _ in written):
            parts = [part for part in parts if not isinstance(part, Text)]
            parts += [Text(prose)] if prose else []
            for name, arguments in written:
                parts.append(_new_call(tools[name], arguments))
                notes.append(f"read a call of {name!r} that was written as text")
            response = evolve(response, finish_reason="tool_calls")
    for index, call in enumerate(parts):
        if isinstance(call, ToolCall) and call.complete and (tool := tools.get(full_name(call))):
            schema = tool._compiled if isinstance(tool, Tool) else compiled(tool.input_schema)
            with suppress(RecursionError):
                parts[index], done = _repair_arguments(call, schema)
                notes += [f"{each} in a call of {full_name(call)!r}" for each in done]
    if not notes:
        return response
    warnings = (*response.warnings, *(f"repair_calls {note}." for note in notes))
    return evolve(response, message=Message("assistant", parts), warnings=warnings)


def _new_call(tool: Any, arguments: Any) -> ToolCall:
    parsed = digits.rounded(arguments) if isinstance(arguments, dict) else None
    namespace = str(tool.namespace) if tool.namespace else None
    raw = digits.write(arguments)
    return ToolCall(f"call_{token_hex(12)}", tool.name, parsed, raw, namespace=namespace)


def _repair_arguments(call: ToolCall, schema: CompiledSchema) -> tuple[ToolCall, list[str]]:
    """The call with valid arguments, and what was done. Failing that, it is unchanged."""
    if call.freeform or (call.arguments is not None and not schema.problems(call.arguments)):
        return call, []
    done = []
    if call.arguments is None:
        value = _decoded(call.raw_arguments)
        done.append("decoded arguments that were encoded twice")
    else:
        value = digits.Digits(call.raw_arguments).restore(call.arguments)
    if not isinstance(value, dict):
        return call, []
    declared = schema.schema.get("properties", {})
    for key in _WRAPPERS:
        wraps = key in value and key not in declared and value.keys() <= {key, "name"}
        if wraps and value.get("name", call.name) == call.name:
            value = _decoded(value[key])
            done.append(f"took the arguments out of {key!r}")
            break
    converted: list[str] = []
    value = _Converter(resolver(schema.schema), converted).convert(value, [schema.schema], "")
    if not isinstance(value, dict) or schema.problems(plain := digits.rounded(value)):
        return call, []  # The model is told what is wrong with what it wrote.
    done += [f"converted the type of {', '.join(converted)}"] if converted else []
    repaired = evolve(call, arguments=plain, raw_arguments=digits.write(value), written=None)
    return repaired, done


def _decoded(value: Any) -> Any:
    """The JSON value inside a string, with the digits of its numbers. Otherwise `value`."""
    with suppress(DecodeError, UnicodeError):
        for _ in range(_MAX_ENCODINGS):
            if isinstance(value, str):
                text = _PYTHON_CONSTANTS.get(value, value)
                value = digits.loads(text.encode(), always=True)
    return value


class _Converter:
    """Gives values the JSON types that their schemas ask for, and notes where it did."""

    def __init__(self, resolve: Resolve, converted: list[str]) -> None:
        self._resolve, self._converted = resolve, converted

    def convert(self, value: Any, schemas: list[Any], pointer: str) -> Any:
        """Convert a value that one of `schemas` should describe."""
        nodes = [node for schema in schemas for node in self._alternatives(schema, set())]
        kinds = {kind for node in nodes for kind in _types(node)}
        if kinds and not _is_among(value, kinds):
            other = str(value) if type(value) is int else _decoded(value)
            if _is_among(other, kinds):
                value = other
                self._converted.append(re.sub(r"[^\w/-]", "?", pointer))
        if isinstance(value, dict):
            return {
                key: self.convert(item, [_property(n, key) for n in nodes], child(pointer, key))
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [
                self.convert(item, [_item(n, index) for n in nodes], child(pointer, index))
                for index, item in enumerate(value)
            ]
        return value

    def _alternatives(self, schema: Any, seen: set[int]) -> Iterator[JsonObject]:
        """The subschemas that may apply to the value, with references and unions opened."""
        if not isinstance(schema, dict) or id(schema) in seen:
            return
        seen.add(id(schema))
        lists = [schema.get(keyword) for keyword in ("anyOf", "oneOf", "allOf")]
        inner = [node for each in lists if isinstance(each, list) for node in each]
        if isinstance(schema.get("$ref"), str) and (found := self._resolve(schema["$ref"])):
            inner.append(found[1])
        if not inner or "type" in schema or "properties" in schema:
            yield schema
        for node in inner:
            yield from self._alternatives(node, seen)


def _types(node: JsonObject) -> list[str]:
    literals = [node["const"]] if "const" in node else node.get("enum")
    if "type" not in node and isinstance(literals, list):
        return [kind for kind in TYPES if any(is_of_type(each, kind) for each in literals)]
    return types_of(node) or list(TYPES)


def _is_among(value: Any, kinds: set[str]) -> bool:
    return any(is_of_type(value, kind) for kind in kinds)


def _property(node: JsonObject, key: str) -> Any:
    properties = node.get("properties")
    declared = properties.get(key) if isinstance(properties, dict) else None
    return node.get("additionalProperties") if declared is None else declared


def _item(node: JsonObject, index: int) -> Any:
    first = node.get("prefixItems")
    return first[index] if isinstance(first, list) and index < len(first) else node.get("items")
