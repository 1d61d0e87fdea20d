"""Parse a JSON or YAML file into plain data, within limits on size, nesting and aliases.

YAML 1.1's implicit typing would corrupt OpenAPI documents: `on` would become a boolean, and
`version: 1.10` a float. So PyYAML only supplies parser events. `_Builder` assembles them, decides
each scalar's type from its text and key, and enforces the limits as it goes.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import yaml

from toolwire.userfiles import decode_text
from toolwire_codegen.errors import CodegenError, Note

MAX_BYTES = 64 * 1024 * 1024
MAX_DEPTH = 128
MAX_ALIASED_VALUES = 1_000_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# At most 100 integer digits and a 2-digit exponent, so conversion is quick and cannot overflow.
_NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d{0,99})(\.\d*)?([eE][-+]?\d{1,2})?", re.ASCII)
_LITERALS = {"": None, "~": None, "null": None, "true": True, "false": False}
# These are booleans only under `_BOOLEAN_KEYS`. Elsewhere, as in `enum: [on, no]`, they are text.
_YAML_1_1_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}
_BOOLEAN_KEYS = {"required", "nullable", "deprecated", "readOnly", "writeOnly", "explode"}
_BOOLEAN_KEYS |= {"remove", "allowReserved", "additionalProperties"}
# Values of these keys stay text even if they look like numbers.
_STRING_KEYS = {"openapi", "swagger", "overlay", "version", "title", "summary", "description"}
_STRING_KEYS |= {"name", "operationId"}
_MERGE_KEY = "\0<<"  # Stands for YAML's `<<`. The NUL keeps it apart from a quoted "<<" key.
_LONGEST_LITERAL = max(map(len, _LITERALS | _YAML_1_1_BOOLEANS))


def parse_file(path: Path, notes: list[Note]) -> Any:
    """Parse a file. Keys are always strings, and values are only ever JSON types."""
    text = _read(path)
    # A .json file that opens with a comment or Markdown fence should get a JSON error.
    commented = path.suffix.lower() == ".json" and text.lstrip().startswith(("/", "`"))
    if commented or text.lstrip().startswith(("{", "[")):
        try:
            return _parse_json(text, path, notes)
        except json.JSONDecodeError as error:
            if path.suffix.lower() not in (".yaml", ".yml"):
                place = f"{path}:{error.lineno}:{error.colno}"
                raise CodegenError(f"{place}: not valid JSON: {_json_fault(error)}.") from None
    try:
        return _Builder(path, notes).build(yaml.parse(text, _LOADER))
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # The parser looks ahead, and has its own limit.
            raise _too_deep(_place(path, error.problem_mark)) from None
        problem = f"{error.problem} {error.context or ''}".strip()
        place, cause = _place(path, error.problem_mark), _paste_hint(text, error.problem_mark)
        raise CodegenError(f"{place}: not valid YAML: {problem}.{cause}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        problem = f"YAML does not allow the character U+{error.character:04X}"
        raise CodegenError(f"{path}:{line}: {problem}.") from None


def unshared(value: Any) -> Any:
    """A deep copy that, unlike `copy.deepcopy`, unshares values shared through YAML aliases."""
    if isinstance(value, dict):
        return {key: unshared(item) for key, item in value.items()}
    return [unshared(item) for item in value] if isinstance(value, list) else value


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CodegenError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise CodegenError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB.")
    try:
        # Drop repeated byte order marks, and trailing DOS end-of-file marks or NUL padding.
        return decode_text(content).lstrip("\ufeff").rstrip("\x1a\0")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise CodegenError(
            f"{path}:{line}: not valid {error.encoding}. Save it as UTF-8."
        ) from None


def _too_deep(place: object) -> CodegenError:
    return CodegenError(f"{place}: nested deeper than the limit of {MAX_DEPTH} levels.")


def _place(path: Path, mark: Any) -> str:
    return f"{path}:{mark.line + 1}:{mark.column + 1}"


def _paste_hint(text: str, mark: Any) -> str:
    """Name a likely paste artefact, such as a tab, on the error's line or the one before."""
    nearby = "".join(text.splitlines()[max(mark.line - 1, 0) : mark.line + 1])
    suspects = {"\t": "a tab", "\xa0": "a no-break space", "```": "a Markdown fence"}
    return next((f" There is {name} here." for k, name in suspects.items() if k in nearby), "")


def _json_fault(error: json.JSONDecodeError) -> str:
    """The parser's message, or a plainer one for what people often leave in JSON."""
    found = error.doc[error.pos : error.pos + 1]
    if found in ("]", "}") and error.doc[: error.pos].rstrip().endswith(","):
        return "there is a trailing comma"
    return {"/": "there is a comment", "`": "there is a Markdown fence"}.get(found, error.msg)


def _duplicate_key_note(place: object, key: str) -> Note:
    return Note(str(place), f"skipped: all but the last value of the repeated key {key!r}")


def _parse_json(text: str, path: Path, notes: list[Note]) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            notes.extend(
                _duplicate_key_note(path.name, k) for k, value in pairs if result[k] != value
            )
        return result

    try:
        data = json.loads(text, object_pairs_hook=mapping, parse_int=_number, strict=False)
    except RecursionError:
        raise _too_deep(path) from None
    level = [data]
    for _ in range(MAX_DEPTH):
        inside = (v.values() if isinstance(v, dict) else v for v in level)
        level = [v for values in inside for v in values if isinstance(v, dict | list)]
    if level:
        raise _too_deep(path)
    return data


def _number(text: str) -> Any:
    if not (match := _NUMBER.fullmatch(text)):
        return text
    return float(text) if match.lastindex else int(text)


@attrs.define
class _Value:
    """A YAML node. `size` and `depth` are measured with its aliases expanded."""

    data: Any
    size: int = 1
    depth: int = 0
    anchor: str | None = None
    key: str | None = None
    written: Any = None
    """Source text: of a scalar, of a list's items, or of the items of a mapping's `enum`."""


class _Builder:
    """Builds data from the parser's events: PyYAML's own builder recurses and has no limits."""

    def __init__(self, path: Path, notes: list[Note]) -> None:
        self._path = path
        self._notes = notes
        self._anchors: dict[str, _Value] = {}
        self._aliased = 0
        self._open = [_Value([], written=[])]

    def build(self, events: Iterator[Any]) -> Any:
        for event in events:
            if isinstance(event, yaml.ScalarEvent):
                self._add(_Value(self._scalar(event), 1, 0, event.anchor, None, event.value), event)
            elif isinstance(event, yaml.CollectionStartEvent):
                is_list = isinstance(event, yaml.SequenceStartEvent)
                self._open.append(_Value([] if is_list else {}, 1, 1, event.anchor, None, []))
                if len(self._open) > MAX_DEPTH + 1:
                    raise _too_deep(_place(self._path, event.start_mark))
            elif isinstance(event, yaml.CollectionEndEvent):
                self._add(_finished(self._open.pop()), event)
            elif isinstance(event, yaml.AliasEvent):
                self._add(self._alias(event), event)
        documents = [data for data in self._open[0].data if data is not None]
        if len(documents) > 1:
            raise CodegenError(f"{self._path}: holds {len(documents)} YAML documents, not one.")
        return documents[0] if documents else None

    def _error(self, event: Any, problem: str) -> CodegenError:
        return CodegenError(f"{_place(self._path, event.start_mark)}: {problem}.")

    def _scalar(self, event: Any) -> Any:
        text, key = event.value, self._open[-1].key
        typed = str(event.tag).endswith((":int", ":float", ":bool", ":null"))
        if not event.implicit[0] and not typed:
            return text
        word = text.lower() if len(text) <= _LONGEST_LITERAL else text
        if word in _LITERALS:
            return _LITERALS[word]
        if key in _BOOLEAN_KEYS:
            return _YAML_1_1_BOOLEANS.get(word, text)
        return text if key in _STRING_KEYS else _number(text)

    def _alias(self, event: Any) -> _Value:
        if (value := self._anchors.get(event.anchor)) is None:
            raise self._error(event, f"the alias *{event.anchor} has no anchor, or is inside it")
        self._aliased += value.size
        if self._aliased > MAX_ALIASED_VALUES:
            limit = f"the limit of {MAX_ALIASED_VALUES:,} values"
            raise self._error(event, f"YAML aliases expand past {limit}")
        if len(self._open) + value.depth > MAX_DEPTH + 1:
            raise _too_deep(_place(self._path, event.start_mark))
        return value

    def _add(self, value: _Value, event: Any) -> None:
        if value.anchor:
            self._anchors[value.anchor] = value
        parent = self._open[-1]
        parent.size += value.size
        parent.depth = max(parent.depth, value.depth + 1)
        if isinstance(parent.data, list):
            parent.data.append(value.data)
            parent.written.append(value.written)
        elif parent.key is None:
            if not isinstance(value.written, str):
                raise self._error(event, "a key must be text; quote it if it has braces")
            merges = value.written == "<<" and not getattr(event, "style", None)
            parent.key = _MERGE_KEY if merges else value.written
        else:
            if parent.key in parent.data and parent.data[parent.key] != value.data:
                place = _place(Path(self._path.name), event.start_mark)
                self._notes.append(_duplicate_key_note(place, parent.key))
            if parent.key == "enum":
                parent.written = value.written
            parent.data[parent.key], parent.key = value.data, None


def _finished(value: _Value) -> _Value:
    """Apply a mapping's `<<` merge key, and restore the source text of a string enum's values."""
    data = value.data
    if isinstance(data, dict):
        merged = data.pop(_MERGE_KEY, [])
        for other in merged if isinstance(merged, list) else [merged]:
            for key, item in other.items() if isinstance(other, dict) else ():
                data.setdefault(key, item)
        of_text = data.get("type") in ("string", ["string", "null"], ["null", "string"])
        if of_text and isinstance(data.get("enum"), list) and value.written:
            both = zip(data["enum"], value.written, strict=True)
            data["enum"] = [text if isinstance(v, int | float) else v for v, text in both]
    return value
