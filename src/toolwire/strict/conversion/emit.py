"""From a graph of shapes to JSON Schema, with definitions for what is used more than once."""

import re
from collections import Counter
from typing import Any, TypeAlias

from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.conversion.graph import Notes, Slot, StrictType, unused
from toolwire.strict.rules import Rules
from toolwire.strict.schema.syntax import is_of_type

_Choice: TypeAlias = tuple[StrictType, ...]

_SHORT_ENUM = 8


def emit(root: Slot, rules: Rules) -> JsonObject:
    """The strict schema of a graph whose root has one option."""
    writer = _Writer(_choice(root), rules)
    schema = _annotated(writer.inline(_choice(root)), root.notes, ())
    for choice, name in writer.pending:
        schema.setdefault("$defs", {})[name] = writer.inline(choice)
    return schema


def _choice(slot: Slot) -> _Choice:
    return tuple(shape for shape in slot.options if shape.type != "null")


def _is_small(choice: _Choice) -> bool:
    """Whether repeating it is shorter than referring to it."""
    inner = [s for shape in choice for s in (shape.items.options if shape.items else [shape])]
    return all(not shape.slots and len(shape.enum or ()) <= _SHORT_ENUM for shape in inner)


def _count_uses(root: _Choice) -> Counter[_Choice]:
    uses: Counter[_Choice] = Counter()
    queue = [root]
    for choice in queue:
        uses[choice] += 1
        if uses[choice] == 1 and len(choice) == 1:
            queue += map(_choice, choice[0].slots)
        elif uses[choice] == 1:
            queue += [(shape,) for shape in choice]
    return uses


class _Writer:
    def __init__(self, root: _Choice, rules: Rules) -> None:
        self.pending: list[tuple[_Choice, str]] = []
        self._rules = rules
        self._uses = _count_uses(root)
        self._references = {root: "#"}
        self._names: set[str] = set()

    def inline(self, choice: _Choice) -> JsonObject:
        if len(choice) == 1:
            return self._shape(choice[0])
        return _any_of([self._use((shape,)) for shape in choice])

    def _use(self, choice: _Choice) -> JsonObject:
        if self._uses[choice] == 1 or _is_small(choice):
            return self.inline(choice)
        if choice not in self._references:
            name = unused(_name(choice), self._names)
            self._names.add(name)
            self.pending.append((choice, name))
            self._references[choice] = f"#/$defs/{name}"
        return {"$ref": self._references[choice]}

    def _shape(self, shape: StrictType) -> JsonObject:
        schema: JsonObject = {"type": shape.type}
        if shape.enum is not None:
            schema["enum"] = list(shape.enum)
        if shape.items:
            schema["items"] = self._slot(shape.items)
        if shape.type == "object":
            schema["properties"] = {key: self._slot(slot) for key, slot in shape.fields.items()}
            schema["required"] = [key for key, slot in shape.fields.items() if not slot.optional]
            schema["additionalProperties"] = False
        return _annotated(schema | shape.keywords, shape.notes, (shape,))

    def _slot(self, slot: Slot) -> JsonObject:
        nulls = [self._shape(shape) for shape in slot.options if shape.type == "null"]
        null = nulls[0] if nulls else {"type": "null"}
        schema = self._use(choice) if (choice := _choice(slot)) else null
        if choice and slot.takes_null:
            schema = self._or_null(schema, null)
        annotated = _annotated(schema, slot.notes, choice)
        if "$ref" in annotated and len(annotated) > 1 and self._rules.plain_references:
            annotated["anyOf"] = [{"$ref": annotated.pop("$ref")}]
        return annotated

    def _or_null(self, schema: JsonObject, null: JsonObject) -> JsonObject:
        kind = schema.get("type", "object")
        listable = "enum" not in schema or self._rules.enums_in_type_lists
        if kind not in ("object", "array") and listable and len(null) == 1:
            enum = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
            return schema | {"type": [*(kind if isinstance(kind, list) else [kind]), "null"]} | enum
        return {"anyOf": [*(schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]), null]}


def _any_of(branches: list[JsonObject]) -> JsonObject:
    if all(branch.keys() == {"type"} for branch in branches):
        return {"type": list(dict.fromkeys(branch["type"] for branch in branches))}
    return {"anyOf": branches}


def _name(choice: _Choice) -> str:
    name = choice[0].name
    if len(choice) > 1:
        name = "any_value" if choice[0].name == "any_string" else f"{name}_or_other"
    return re.sub(r"[^A-Za-z0-9_]", "_", name)[:64] or "root"


def _can_default(choice: _Choice, value: Any) -> bool:
    """Whether a default of the original's is also a value on the wire."""
    literal = not any(shape.codec or shape.slots for shape in choice)
    fits = any(is_of_type(value, shape.type) and shape.lists(value) for shape in choice)
    return value is None or (literal and fits)


def _annotated(schema: JsonObject, notes: Notes, choice: _Choice) -> JsonObject:
    schema = dict(schema)
    lines = [*notes.text, schema.get("description", "")]
    for keyword, value in notes.annotations.items():
        if keyword == "title" or (keyword == "default" and _can_default(choice, value)):
            schema[keyword] = value
        elif value is not False or keyword == "default":
            lines.append(f"{keyword}: {jsonio.dumps(value).decode()}")
    if notes.constraints:
        said = [f"{word}: {jsonio.dumps(value).decode()}" for word, value in notes.constraints]
        lines.append(f"Must satisfy {', '.join(dict.fromkeys(said))}")
    if text := "\n".join(dict.fromkeys(filter(None, lines))):
        schema["description"] = text
    return schema
