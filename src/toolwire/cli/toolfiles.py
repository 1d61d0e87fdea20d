"""Reading tool definitions from files: MCP listings, request bodies and bare schemas."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attrs import frozen

from toolwire.errors import DecodeError
from toolwire.userfiles import decode_text, strip_comments

_SCHEMA_KEYS = ("inputSchema", "input_schema", "parametersJsonSchema", "parameters")
_MISNAMED_SCHEMA_KEYS = ("arguments", "args", "params", "inputs")
_LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations")
_WRAPPER_KEYS = ("result", "toolConfig", "function", "toolSpec", "body")
_SCHEMA_WORDS = frozenset({"$schema", "$ref", "properties", "anyOf", "oneOf", "allOf"})
_SCHEMA_TYPES = ("object", "array", "string", "number", "integer", "boolean")
_EXPECTED = (
    "Expected an MCP tools/list result, a request body, an array of tools, "
    "JSON Lines of tools, or one JSON Schema."
)
_WHITESPACE = re.compile(r"[\s\ufeff]*")


@frozen
class FoundTool:
    """A tool read from a file or listed by a server. A bare schema has no name."""

    source: str
    name: str | None
    schema: Any
    strict: bool | None = None


def read_tools(path: str) -> list[FoundTool]:
    """The function tools in a file, or in standard input if `path` is "-"."""
    source = "standard input" if path == "-" else path
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    try:
        values = list(_values(_text(data, source), source))
        found = [tool for at, value in values for tool in _tools(value, source, at)]
    except RecursionError:
        raise DecodeError(f"{source} is nested too deeply to be read.") from None
    if not found:
        raise DecodeError(f"{source} holds no function tools. {_EXPECTED}")
    return found


def _text(data: bytes, source: str) -> str:
    try:
        return decode_text(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DecodeError(
            f"{source}, line {line}: not {error.encoding}. Save it as UTF-8."
        ) from None


def _values(text: str, source: str) -> Iterator[tuple[str, Any]]:
    """Each JSON value in the text, with its line. Comments and trailing commas are allowed."""
    text = re.sub(r"\r\n?", "\n", text)
    text = re.sub(r"(?m)^```\w*[ \t]*$", "", text)  # Markdown code fences.
    # A reply saved from streamable HTTP is in SSE format: keep only the data.
    if re.match(r"\s*(event|data|id):", text):
        text = re.sub(r"(?m)^(?:data:|(?:event|id|retry)?:.*)", "", text)
    text = strip_comments(text)
    decoder = json.JSONDecoder()
    end, line = 0, 1
    while (start := _skip_whitespace(text, end)) < len(text):
        line += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            where = f"{source}, line {error.lineno}, column {error.colno}"
            raise DecodeError(f"{where}: not valid JSON: {error.msg}.") from None
        except ValueError as error:
            raise DecodeError(f"{source}, line {line}: not valid JSON: {error}.") from None
        yield f"line {line}", value
        line += text.count("\n", start, end)


def _skip_whitespace(text: str, position: int) -> int:
    gap = _WHITESPACE.match(text, position)
    return gap.end() if gap else position


def _tools(value: Any, source: str, at: str) -> Iterator[FoundTool]:
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from _tools(item, source, f"{at}, item {number}")
        return
    if not isinstance(value, dict):
        raise DecodeError(f"{source}, {at}: this is not a tool. {_EXPECTED}")
    if "jsonrpc" in value and "error" in value:
        raise DecodeError(f"{source}, {at}: this is an error reply: {value['error']}")
    key = next((key for key in _SCHEMA_KEYS if key in value), None)
    inner = [k for k in _LIST_KEYS if isinstance(value.get(k), list)]
    inner += [k for k in _WRAPPER_KEYS if isinstance(value.get(k), dict)]
    if "jsonrpc" in value:
        # A captured session has other messages beside the listing.
        if isinstance(result := value.get("result"), dict) and "tools" in result:
            yield from _tools(result["tools"], source, at)
    elif key is None and _is_schema(value):
        yield FoundTool(source, None, value)
    elif key is None and inner:
        for name in inner:
            yield from _tools(value[name], source, at)
    elif key or ("name" in value and value.get("type") in (None, "function")):
        yield _tool(value, key, source, at)
    elif "mcpServers" in value:
        raise DecodeError(f"{source} lists servers, not tools. Pass it with --mcp-config.")
    elif value and all(map(_is_listing, value.values())):
        for server, listing in value.items():
            yield from _tools(listing, f"{source} ({server})", at)
    elif not _is_other_tool(value):
        raise DecodeError(f"{source}, {at}: this is not a tool. {_EXPECTED}")


def _is_schema(value: dict[str, Any]) -> bool:
    kind = value.get("type")
    return isinstance(kind, list) or kind in _SCHEMA_TYPES or not _SCHEMA_WORDS.isdisjoint(value)


def _is_listing(value: Any) -> bool:
    return isinstance(value.get("tools") if isinstance(value, dict) else value, list)


def _is_other_tool(value: dict[str, Any]) -> bool:
    """A hosted or freeform tool, or a cache point: `{"type": ...}` or `{"googleSearch": {}}`."""
    if "type" in value:
        return isinstance(value["type"], str) and value["type"] != "function"
    return len(value) == 1 and all(isinstance(item, dict) for item in value.values())


def _tool(value: dict[str, Any], key: str | None, source: str, at: str) -> FoundTool:
    name, strict = value.get("name"), value.get("strict")
    if not isinstance(name, str):
        raise DecodeError(f"{source}, {at}: the tool has no name.")
    if key is None and (unknown := [k for k, v in value.items() if _looks_like_schema(k, v)]):
        raise DecodeError(
            f"{source}, {at}: tool {name!r} has a schema under {unknown[0]!r}. "
            f"It belongs under one of {', '.join(_SCHEMA_KEYS)}."
        )
    schema = value[key] if key else None
    if isinstance(schema, dict) and schema.keys() == {"json"}:
        schema = schema["json"]  # Bedrock
    if schema is None:
        schema = {"type": "object", "properties": {}}
    if isinstance(server := value.get("server"), str):
        source = f"{source} ({server})"
    return FoundTool(source, name, schema, strict if isinstance(strict, bool) else None)


def _looks_like_schema(key: str, value: Any) -> bool:
    if key in _MISNAMED_SCHEMA_KEYS:  # If ignored, the tool would seem to have no arguments.
        return bool(value)
    return isinstance(value, dict) and _is_schema(value) and "output" not in key.lower()
