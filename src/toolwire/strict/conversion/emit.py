"""Writes a graph of strict types as JSON Schema.

It first counts how often each type is used. Those used once, and small ones, are written inline.
The rest go under `$defs`, which is also how cycles are written.
"""

import re
from collections import Counter
from copy import deepcopy
from typing import Any, TypeAlias

from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.conversion.graph import Notes, Slot, StrictType, unused
from toolwire.strict.rules import Rules
from toolwire.strict.schema.syntax import is_of_type

_Choice: TypeAlias = tuple[StrictType, ...]
"""The options of a slot other than null: the unit that is inlined or referenced."""

# An enum with more values than this gets a definition instead of being repeated.
_MAX_REPEATED_ENUM = 8
_MAX_DEFINITION_NAME = 64


def emit(root: Slot, rules: Rules) -> JsonObject:
    """The strict schema of a graph whose root has one option."""
    writer = _Writer(_choice(root), rules)
    schema = _annotated(writer.inline(_choice(root)), root.notes, ())
    for choice, name in writer.pending:
        schema.setdefault("$defs", {})[name] = writer.inline(choice)
    return schema


def _choice(slot: Slot) -> _Choice:
    return tuple(strict_type for strict_type in slot.options if strict_type.type != "null")


def _is_small(choice: _Choice) -> bool:
    """Whether the choice is simple enough to repeat inline wherever it is used."""
    inner = [
        s
        for strict_type in choice
        for s in (strict_type.items.options if strict_type.items else [strict_type])
    ]
    return all(
        not strict_type.slots and len(strict_type.enum or ()) <= _MAX_REPEATED_ENUM
        for strict_type in inner
    )


def _count_uses(root: _Choice) -> Counter[_Choice]:
    uses: Counter[_Choice] = Counter()
    queue = [root]
    slots: Counter[Slot] = Counter()
    for choice in queue:
        uses[choice] += 1
        if uses[choice] == 1 and len(choice) == 1:
            for slot in choice[0].slots:
                slots[slot] += 1
                if slots[slot] <= 2:  # It only matters whether a choice is used more than once.
                    queue.append(_choice(slot))
        elif uses[choice] == 1:
            queue += [(strict_type,) for strict_type in choice]
    return uses


class _Writer:
    def __init__(self, root: _Choice, rules: Rules) -> None:
        self.pending: list[tuple[_Choice, str]] = []
        self._rules = rules
        self._uses = _count_uses(root)
        self._references = {root: "#"}
        self._names: set[str] = set()
        self._written: dict[Slot, JsonObject] = {}

    def inline(self, choice: _Choice) -> JsonObject:
        if len(choice) == 1:
            return self._strict_type(choice[0])
        return _any_of([self._inline_or_reference((strict_type,)) for strict_type in choice])

    def _inline_or_reference(self, choice: _Choice) -> JsonObject:
        if self._uses[choice] == 1 or _is_small(choice):
            return self.inline(choice)
        if choice not in self._references:
            name = unused(_name(choice), self._names)
            self._names.add(name)
            self.pending.append((choice, name))
            self._references[choice] = f"#/$defs/{name}"
        return {"$ref": self._references[choice]}

    def _strict_type(self, strict_type: StrictType) -> JsonObject:
        schema: JsonObject = {"type": strict_type.type}
        if strict_type.enum is not None:
            schema["enum"] = list(strict_type.enum)
        if strict_type.items:
            schema["items"] = self._slot(strict_type.items)
        if strict_type.type == "object":
            schema["properties"] = {
                key: self._slot(slot) for key, slot in strict_type.fields.items()
            }
            schema["required"] = [
                key for key, slot in strict_type.fields.items() if not slot.optional
            ]
            schema["additionalProperties"] = False
        return _annotated(schema | strict_type.keywords, strict_type.notes, (strict_type,))

    def _slot(self, slot: Slot) -> JsonObject:
        if slot in self._written:
            return deepcopy(self._written[slot])
        self._written[slot] = self._new_slot(slot)
        return self._written[slot]

    def _new_slot(self, slot: Slot) -> JsonObject:
        nulls = [
            self._strict_type(strict_type)
            for strict_type in slot.options
            if strict_type.type == "null"
        ]
        null = nulls[0] if nulls else {"type": "null"}
        schema = self._inline_or_reference(choice) if (choice := _choice(slot)) else null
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
    return re.sub(r"[^A-Za-z0-9_]", "_", name)[:_MAX_DEFINITION_NAME] or "root"


def _can_default(choice: _Choice, value: Any) -> bool:
    """Whether the original schema's default is also valid in the strict schema."""
    literal = not any(strict_type.codec or strict_type.slots for strict_type in choice)
    fits = any(
        is_of_type(value, strict_type.type) and strict_type.enum_allows(value)
        for strict_type in choice
    )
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
        listed = [f"{word}: {jsonio.dumps(value).decode()}" for word, value in notes.constraints]
        lines.append(f"Must satisfy {', '.join(dict.fromkeys(listed))}")
    if text := "\n".join(dict.fromkeys(filter(None, lines))):
        schema["description"] = text
    return schema
