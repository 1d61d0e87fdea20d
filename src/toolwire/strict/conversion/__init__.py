"""A schema rewritten for strict mode, and the way there and back for its values."""

from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import field, frozen

from toolwire.errors import LimitError
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.checks import check
from toolwire.strict.conversion.branches import note_exclusive, separate
from toolwire.strict.conversion.build import Builder
from toolwire.strict.conversion.emit import emit
from toolwire.strict.conversion.graph import Slot, StrictType, graph
from toolwire.strict.conversion.source import Change, Document
from toolwire.strict.conversion.transcode import Expresser, Restorer
from toolwire.strict.rules import Dialect, Rules, rules_of
from toolwire.strict.schema.measure import LONG_ENUM, characters, cycles, measure
from toolwire.strict.schema.syntax import is_schema, plain_copy, refusal


@frozen
class Conversion:
    """A strict schema that stands for another. Make one with `convert`.

    Attributes:
        schema: What to send.
        changes: What was done to the original; empty if it was already valid.
    """

    schema: JsonObject = field(hash=False)
    changes: list[Change] = field(hash=False)
    _root: Slot | None = field(eq=False, repr=False)
    _again: Callable[[], "Conversion"] = field(eq=False, repr=False)

    def restore(self, arguments: Any) -> Any:
        """What the model wrote, in the shape of the original schema.

        Parts that are not in the strict shape pass through, for `validator` to judge.

        Raises:
            DecodeError: An encoded value cannot be decoded.
        """
        try:
            return Restorer().restore(self._root, arguments, "") if self._root else arguments
        except RecursionError:
            raise LimitError("The value is nested too deeply to be restored.") from None

    def express(self, arguments: Any) -> Any:
        """A value of the original schema, as the model would have to write it.

        Raises:
            DecodeError: The rewritten schema has no place for the value.
        """
        try:
            return Expresser().express(self._root, arguments) if self._root else arguments
        except RecursionError:
            raise LimitError("The value is nested too deeply to be expressed.") from None

    def __reduce__(self) -> tuple[Callable[[], "Conversion"], tuple[()]]:
        # The graph of a long chain of definitions is deeper than pickle can follow.
        return self._again, ()


def convert(schema: Any, dialect: Dialect, *, defaults_apply: bool = False) -> Conversion:
    """Rewrite `schema` so that the dialect's strict mode accepts it. `schema` is not touched.

    Args:
        defaults_apply: Whoever reads the values fills in defaults, as a Python function does.
            A null that is the default then needs no encoding to keep it apart from absence.

    Raises:
        SchemaError: The schema is broken, or no strict schema keeps its meaning.
    """
    rules = rules_of(dialect)
    original = plain_copy(schema)
    again = partial(convert, original, dialect, defaults_apply=defaults_apply)
    if not is_schema(original):
        raise refusal("", f"a schema is a JSON object, not {type(schema).__name__}.")
    if not check(original, dialect):
        return Conversion(plain_copy(original), [], None, again)
    try:
        document, root = _build(original, rules, defaults_apply)
        strict = _write(root, document, rules)
    except RecursionError:
        raise refusal("", "its references or values are nested too deeply.") from None
    for violation in check(strict, dialect):
        raise refusal("", f"its strict form is refused: {violation.message}.")
    return Conversion(strict, list(document.changes), root, again)


def _build(original: Any, rules: Rules, defaults_apply: bool) -> tuple[Document, Slot]:
    # A recursive shape lets the provider enforce that a free-form value is well formed.
    # JSON in a string does not, but needs neither recursion nor levels of nesting.
    for as_text in (not rules.recursion, True):
        document = Document(plain_copy(original))
        for pointer, reference in () if rules.recursion else cycles(document.root):
            problem = f"{reference!r} is recursive, which {rules.title} refuses under strict."
            raise refusal(pointer, f"{problem} Send the schema with strict=False.")
        root = Builder(document, rules, as_text=as_text, defaults_apply=defaults_apply).build()
        note_exclusive(root, document)
        separate(root, document)
        if not (deepest := _too_deep(root, rules)):
            return document, root
    assert deepest
    problem = f"objects nest deeper than the {rules.limits['depth']} levels {rules.title} allows."
    raise refusal(deepest.pointer, problem)


def _too_deep(root: Slot, rules: Rules) -> StrictType | None:
    if "depth" not in rules.limits:
        return None
    seen: set[StrictType] = set()
    level = list(root.options)
    objects: list[StrictType] = []
    for _ in range(rules.limits["depth"] + 1):
        objects = []
        for shape in level:
            if shape not in seen:
                seen.add(shape)
                level += shape.items.options if shape.items else ()
                objects += [shape] if shape.type == "object" else []
        level = [inner for shape in objects for slot in shape.slots for inner in slot.options]
    return objects[0] if objects else None


def _write(root: Slot, document: Document, rules: Rules) -> JsonObject:
    strict = emit(root, rules)
    while _shed_enums(root, strict, rules):
        separate(root, document)
        strict = emit(root, rules)
    slots, shapes = graph(root)
    places: list[Slot | StrictType] = [*slots, *shapes]
    for place in places:
        for keyword, _ in place.notes.constraints:
            document.record(place.pointer, f"moved {keyword} to the description")
    if not document.changes:
        document.record("", "spelled out the types and keywords that strict mode asks for")
    return strict


def _shed_enums(root: Slot, strict: JsonObject, rules: Rules) -> bool:
    """Move the longest enums to their descriptions, if the schema is past a limit on them."""
    sizes = measure(strict)
    excess = {name: sizes[name] - limit for name, limit in rules.limits.items()}
    shed = False
    for shape in sorted(graph(root)[1], key=lambda shape: -len(shape.enum or ())):
        if not shape.enum or not excess:
            break
        written = characters(shape.enum)
        long = len(shape.enum) >= LONG_ENUM and written > rules.limits["long-enum-characters"]
        if (
            excess["enum-values"] > 0
            or excess["characters"] > 0
            or (long and excess["long-enum-characters"] > 0)
        ):
            excess["enum-values"] -= len(shape.enum)
            excess["characters"] -= written
            shape.notes.constraints.append(("enum", shape.enum))
            shape.enum, shed = None, True
    return shed
