"""Converts a JSON Schema to one that a provider's strict mode accepts.

Goal: strict mode supports only a subset of JSON Schema. Produce a schema in that subset that can
represent the values the original describes, and translate values between the two. Constraints that
the provider cannot enforce move to descriptions.

Plan, for a schema that is not already accepted:

1. `source` upgrades it to draft 2020-12 and expands `$ref`, `allOf` and unions into alternatives.
2. `build` and `containers` turn those into a `graph` of strict types. What strict mode lacks, such
   as maps and tuples, gets a codec from `encodings`.
3. `branches` wraps union branches that would be ambiguous to decode.
4. `emit` writes the graph as JSON Schema, which is checked against the dialect's rules.

Later, `transcode` walks the same graph to restore a value (strict form to original) or to express
one (original to strict form).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from attrs import field, frozen

from toolwire.core import checks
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
    """A strict schema, with the translation of its values. Make one with `convert`.

    Attributes:
        schema: What to send.
        changes: What was done to the original; empty if it was already valid.
    """

    schema: JsonObject = field(hash=False)
    changes: list[Change] = field(hash=False)
    _root: Slot | None = field(eq=False, repr=False)
    _again: Callable[[], "Conversion"] = field(eq=False, repr=False)

    def restore(self, arguments: Any) -> Any:
        """Translate what the model wrote into a value of the original schema.

        Parts that do not match the strict schema are left unchanged, for `validator` to report.

        Raises:
            DecodeError: An encoded value cannot be decoded.
        """
        try:
            return Restorer().restore(self._root, arguments, "") if self._root else arguments
        except RecursionError:
            raise LimitError("The value is nested too deeply to be restored.") from None

    def express(self, arguments: Any) -> Any:
        """Translate a value of the original schema into what the model would have to write.

        Raises:
            DecodeError: The rewritten schema has no place for the value.
        """
        try:
            return Expresser().express(self._root, arguments) if self._root else arguments
        except RecursionError:
            raise LimitError("The value is nested too deeply to be expressed.") from None

    def __reduce__(self) -> tuple[Callable[[], "Conversion"], tuple[()]]:
        # Convert again on unpickling: the graph can be deeper than pickle's recursion limit.
        return self._again, ()


def convert(schema: Any, dialect: Dialect, *, defaults_apply: bool = False) -> Conversion:
    """Rewrite `schema` so that the dialect's strict mode accepts it. `schema` is not touched.

    Args:
        defaults_apply: The consumer of the values fills in defaults, as a Python function does.
            Where the default is null, null and absence then mean the same and need no encoding.

    Raises:
        SchemaError: The schema is broken, or no strict schema keeps its meaning.
    """
    checks.flags("convert", defaults_apply=defaults_apply)
    rules = rules_of(dialect)
    original = plain_copy(schema)
    rebuild = partial(convert, original, dialect, defaults_apply=defaults_apply)
    if not is_schema(original):
        raise refusal("", f"a schema is a JSON object, not {type(schema).__name__}.")
    if not check(original, dialect):
        return Conversion(plain_copy(original), [], None, rebuild)
    try:
        document, root = _build(original, rules, defaults_apply)
        strict = _emit_within_limits(root, document, rules)
    except RecursionError:
        raise refusal("", "its references or values are nested too deeply.") from None
    for violation in check(strict, dialect):
        raise refusal("", f"its strict form is refused: {violation.message}.")
    return Conversion(strict, list(document.changes), root, rebuild)


def _build(original: Any, rules: Rules, defaults_apply: bool) -> tuple[Document, Slot]:
    """Build the graph, trying free-form values as a recursive type first and then as text."""
    # A recursive type lets the provider enforce that a free-form value is well formed.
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
    """An object type that is nested beyond the dialect's depth limit, if there is one."""
    if "depth" not in rules.limits:
        return None
    seen: set[Slot | StrictType] = set()
    level = [root]
    objects: list[StrictType] = []
    for _ in range(rules.limits["depth"] + 1):
        objects = []
        for slot in level:
            fresh = [] if slot in seen else [item for item in slot.options if item not in seen]
            seen.update([slot], fresh)
            level += [strict_type.items for strict_type in fresh if strict_type.items]
            objects += [strict_type for strict_type in fresh if strict_type.type == "object"]
        level = [slot for strict_type in objects for slot in strict_type.slots]
    return objects[0] if objects else None


def _emit_within_limits(root: Slot, document: Document, rules: Rules) -> JsonObject:
    """Write the schema, dropping enums that exceed size limits, and record what was moved."""
    strict = emit(root, rules)
    while _move_enums_to_descriptions(root, strict, rules):
        separate(root, document)
        strict = emit(root, rules)
    slots, strict_types = graph(root)
    places: list[Slot | StrictType] = [*slots, *strict_types]
    for place in places:
        for keyword, _ in place.notes.constraints:
            document.record(place.pointer, f"moved {keyword} to the description")
    if not document.changes:
        document.record("", "spelled out the types and keywords that strict mode asks for")
    return strict


def _move_enums_to_descriptions(root: Slot, strict: JsonObject, rules: Rules) -> bool:
    """Move the longest enums to their descriptions, if the schema is past a limit on them."""
    sizes = measure(strict)
    excess = {name: sizes[name] - limit for name, limit in rules.limits.items()}
    moved = False
    for strict_type in sorted(graph(root)[1], key=lambda strict_type: -len(strict_type.enum or ())):
        if not strict_type.enum or not excess:
            break
        length = characters(strict_type.enum)
        long = len(strict_type.enum) > LONG_ENUM and length > rules.limits["long-enum-characters"]
        if (
            excess["enum-values"] > 0
            or excess["characters"] > 0
            or (long and excess["long-enum-characters"] > 0)
        ):
            excess["enum-values"] -= len(strict_type.enum)
            excess["characters"] -= length
            strict_type.notes.constraints.append(("enum", strict_type.enum))
            strict_type.enum, moved = None, True
    return moved
