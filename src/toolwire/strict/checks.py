"""Finds the reasons why a provider would refuse a schema, or a request's set of tools."""

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import evolve, frozen

from toolwire.core import checks
from toolwire.core.definitions import ToolDefinition
from toolwire.errors import SchemaError
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.rules import Dialect, Rules, rules_of
from toolwire.strict.schema.measure import MEASURES, cycles, measure
from toolwire.strict.schema.patterns import features
from toolwire.strict.schema.references import resolver
from toolwire.strict.schema.syntax import (
    TABLES,
    child,
    malformed,
    place,
    plain_copy,
    subschemas,
    types_of,
    walk,
)

_TYPED_BY = frozenset({"type", "$ref", "anyOf", "oneOf", "allOf", "enum", "const"})
_HOLD_VALUES = frozenset({*TABLES, "properties", "items", "anyOf", "oneOf", "allOf"})
_REMEDIES = {
    "oneOf": "Use anyOf",
    "allOf": "Merge the branches",
    "nullable": 'Add "null" to the type',
    "prefixItems": "Use an object with a property for each position",
    "patternProperties": "Use an array of key and value pairs",
}


@frozen
class Violation:
    """One reason for a refusal.

    Attributes:
        pointer: The JSON pointer of the subschema at fault; empty for the root.
        rule: A short, stable name for the rule that is broken.
        tool: The tool's name; `None` for a bare schema, or for a request-wide budget.
    """

    pointer: str
    rule: str
    message: str
    remedy: str
    tool: str | None = None

    def __str__(self) -> str:
        where = "the request" if self.rule.startswith("budget-") else place(self.pointer)
        tool = "" if self.tool is None else f"tool {self.tool!r}, "
        return f"{tool}{where}: {self.message} [{self.rule}]. {self.remedy}."


def check(schema: Any, dialect: Dialect, *, strict: bool = True) -> list[Violation]:
    """List what the dialect refuses in `schema`; with `strict=False`, in non-strict mode."""
    checks.flags("check", strict=strict)
    rules = rules_of(dialect)
    try:
        schema = plain_copy(schema)
    except SchemaError as error:
        problem = str(error).removeprefix(f"At {place(error.pointer)}: ").rstrip(".")
        return [Violation(error.pointer, "malformed", problem, "Give plain JSON data")]
    if not isinstance(schema, dict):
        return [Violation("", "root-type", "the schema is not an object", 'Use {"type": "object"}')]
    found = list(_root(schema, rules))
    for pointer, node in walk(schema):
        found += _any_mode(pointer, node, rules, strict)
    if strict:
        found += _strict_mode(schema, "", schema, rules)
        found += _recursion_and_limits(schema, rules)
    return found


def check_tools(definitions: Sequence[ToolDefinition], dialect: Dialect) -> list[Violation]:
    """Check each tool by its own `strict` flag, then the budgets that strict tools share."""
    rules = rules_of(dialect)
    found: list[Violation] = []
    sizes_by_tool = []
    expected = "ToolDefinitions, such as to_definitions gives"
    for tool in checks.sequence(
        "check_tools", "definitions", definitions, ToolDefinition, expected
    ):
        violations = check(tool.input_schema, dialect, strict=bool(tool.strict))
        found += [evolve(violation, tool=tool.name) for violation in violations]
        if tool.strict and rules.budgets and all(v.rule != "malformed" for v in violations):
            sizes_by_tool.append((tool.name, measure(plain_copy(tool.input_schema))))
    for name, budget in rules.budgets.items():
        if (total := sum(sizes[name] for _, sizes in sizes_by_tool)) > budget:
            counts = ", ".join(
                f"{tool}: {sizes[name]}" for tool, sizes in sizes_by_tool if sizes[name]
            )
            message = f"{total} {MEASURES[name]}, where {rules.title} allows {budget} ({counts})"
            remedy = "Send some of these tools with strict=False, as policy.auto_strict does"
            found.append(Violation("", f"budget-{name}", message, remedy))
    return found


def _root(schema: JsonObject, rules: Rules) -> Iterator[Violation]:
    if schema.get("type") != "object":
        yield Violation("", "root-type", 'the type is not "object"', 'Set "type": "object"')
    elif rules.root_needs_properties and not isinstance(schema.get("properties"), dict):
        yield Violation("", "root-properties", "there are no properties", 'Add "properties": {}')
    for keyword in sorted(rules.refused_at_root & schema.keys()):
        yield Violation("", "root-keyword", f"{keyword} is refused here", "Move it into a property")


def _any_mode(pointer: str, node: JsonObject, rules: Rules, strict: bool) -> Iterator[Violation]:
    """Violations of the rules that can apply with or without strict."""
    if strict or rules.needs_valid_draft:
        for keyword, expected in malformed(node).items():
            message = f"{keyword} is not valid in JSON Schema 2020-12"
            yield Violation(pointer, "malformed", message, f"Make it {expected}")
    if "array" in types_of(node) and "items" not in node and (strict or rules.arrays_need_items):
        yield Violation(pointer, "array-items", "the array has no items", "Give it an items schema")
    if rules.property_name and isinstance(node.get("properties"), dict):
        for name in node["properties"]:
            if not rules.takes_name(name):
                message = f"the name does not match {rules.property_name.pattern}"
                at = child(pointer, "properties", name)
                yield Violation(at, "property-name", message, "Rename the property")


def _strict_mode(root: JsonObject, pointer: str, node: Any, rules: Rules) -> Iterator[Violation]:
    """Violations of the strict-only rules, in `node` and its subschemas."""
    if isinstance(node, bool) or (pointer and isinstance(node, dict) and not _TYPED_BY & set(node)):
        yield Violation(pointer, "untyped", "the value has no type", "Give it one, or use a string")
    if not isinstance(node, dict):
        return
    broken = malformed(node)
    node = {keyword: value for keyword, value in node.items() if keyword not in broken}
    yield from _keywords(pointer, node, rules)
    if "object" in types_of(node) or "properties" in node:
        yield from _object(pointer, node, rules)
    if "$ref" in node:
        yield from _reference(root, pointer, node, rules)
    yield from _composition(pointer, node, rules)
    for keys, item in subschemas(node):
        if keys[0] in _HOLD_VALUES:
            yield from _strict_mode(root, child(pointer, *keys), item, rules)


def _keywords(pointer: str, node: JsonObject, rules: Rules) -> Iterator[Violation]:
    for keyword, value in node.items():
        if rules.accepts(keyword, value) or (not pointer and keyword in rules.refused_at_root):
            continue
        rule, what = "keyword", keyword
        if keyword == "pattern":
            used = " and ".join(sorted(features(value) & rules.refused_in_patterns))
            rule, what = "pattern", f"a pattern with {used}"
        elif keyword == "format":
            rule, what = "format", f"the format {value!r}"
        elif keyword == "minItems":
            what = f"minItems above {rules.max_min_items}"
        remedy = _REMEDIES.get(keyword, "State it in the description, and enforce it yourself")
        yield Violation(pointer, rule, f"{what} is not supported", remedy)
    if node.get("enum") == []:
        yield Violation(pointer, "malformed", "the enum is empty", "List at least one value")
    literals = [*node.get("enum", ()), node.get("const")]
    if not rules.compound_literals and any(isinstance(value, dict | list) for value in literals):
        message = "an enum or const holds an object or array"
        yield Violation(pointer, "compound-literal", message, "Use scalar values")


def _object(pointer: str, node: JsonObject, rules: Rules) -> Iterator[Violation]:
    properties, required = node.get("properties", {}), node.get("required", [])
    if node.get("additionalProperties") is not False:
        remedy = 'Set "additionalProperties": false'
        if "additionalProperties" in node or (pointer and not properties):
            remedy = "Use key and value pairs, or JSON in a string: closing it would lose its keys"
        yield Violation(pointer, "open-object", "the object is open", remedy)
    if not rules.optional_properties:
        listed = set(required)
        for name in properties:
            if name not in listed:
                at, remedy = child(pointer, "properties", name), "Require it, and let it be null"
                yield Violation(at, "optional-property", "the property is optional", remedy)
    for name in required:
        if name not in properties:
            message = f"{name!r} is required but is not a property"
            yield Violation(pointer, "undeclared-property", message, "Declare it")


def _reference(
    root: JsonObject, pointer: str, node: JsonObject, rules: Rules
) -> Iterator[Violation]:
    reference = node["$ref"]
    steps = reference.split("/")
    if steps[0] != "#" or not resolver(root)(reference):
        message = f"{reference!r} is not a pointer to a schema in this document"
        yield Violation(pointer, "reference", message, "Put its target under $defs")
    elif rules.plain_references and steps[1:] and (len(steps) != 3 or steps[1] not in TABLES):
        message = f"{reference!r} is neither the root nor a top-level definition"
        yield Violation(pointer, "reference", message, "Put its target under $defs")
    if rules.plain_references and (siblings := sorted(node.keys() - {"$ref", *TABLES})):
        message = f"$ref has {', '.join(siblings)} beside it"
        yield Violation(pointer, "reference-siblings", message, "Wrap the reference in anyOf")


def _composition(pointer: str, node: JsonObject, rules: Rules) -> Iterator[Violation]:
    if "anyOf" in node and not rules.union_siblings and {"type", "properties"} & node.keys():
        message = "anyOf stands beside type or properties"
        yield Violation(pointer, "union-siblings", message, "Move them into each branch")
    branches = [branch for branch in node.get("allOf", ()) if isinstance(branch, dict)]
    if len(branches) > 1 and "allOf" not in rules.refused:
        types = [set(types_of(branch)) for branch in branches if "type" in branch]
        types = [names | {"integer"} if "number" in names else names for names in types]
        if types and not set.intersection(*types):
            yield Violation(pointer, "all-of", "allOf's types conflict", _REMEDIES["allOf"])
        elif any({"$ref", "anyOf", "allOf"} & branch.keys() for branch in branches):
            message = "allOf combines a reference or another composition"
            yield Violation(pointer, "all-of", message, _REMEDIES["allOf"])


def _recursion_and_limits(schema: JsonObject, rules: Rules) -> Iterator[Violation]:
    if not rules.recursion:
        for pointer, reference in cycles(schema):
            message = f"{reference!r} is recursive"
            yield Violation(pointer, "recursion", message, "Unroll it, or send strict=False")
    if rules.limits:
        sizes = measure(schema)
        for name, limit in rules.limits.items():
            if sizes[name] > limit:
                message = f"{sizes[name]} {MEASURES[name]}, where {rules.title} allows {limit}"
                yield Violation("", f"limit-{name}", message, "Make the schema smaller")
