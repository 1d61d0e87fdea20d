import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.strict.schemas import (
    INTEGER,
    NULLABLE,
    OBJECT,
    ROOT_UNION,
    STRING,
    any_of,
    array,
    closed,
    obj,
    ref,
)
from toolwire import ToolDefinition
from toolwire.errors import SchemaError
from toolwire.strict import DIALECTS, check, check_tools, convert, repair, validator

DEFS = {"$defs": {"a": STRING}}
ALL = "openai anthropic bedrock"


def rules(schema, dialect, strict=True):
    return {violation.rule for violation in check(schema, dialect, strict=strict)}


@pytest.mark.parametrize(
    ("value", "rule", "refusers"),
    [
        (OBJECT, "open-object", ALL),
        (obj(b=STRING) | {"additionalProperties": False}, "optional-property", "openai"),
        (closed() | {"required": ["b"]}, "undeclared-property", ALL),
        ({}, "untyped", ALL),
        (array(True), "untyped", ALL),
        ({"type": "array"}, "array-items", ALL),
        ({"oneOf": [STRING, INTEGER]}, "keyword", ALL),
        ({"allOf": [STRING]}, "keyword", "openai"),
        (STRING | any_of(STRING), "union-siblings", "anthropic"),
        (INTEGER | {"minimum": 1}, "keyword", "anthropic bedrock"),
        (STRING | {"maxLength": 1}, "keyword", "anthropic"),
        (array(STRING, minItems=1), "keyword", ""),
        (array(STRING, minItems=2), "keyword", "anthropic bedrock"),
        (array(STRING, uniqueItems=True), "keyword", ALL),
        (STRING | {"format": "uri"}, "format", "openai"),
        (STRING | {"pattern": "(?<!a)b"}, "pattern", ALL),
        (STRING | {"pattern": r"\bword"}, "pattern", "anthropic"),
        (STRING | {"pattern": "a{1,5000}"}, "pattern", "anthropic"),
        (STRING | {"pattern": r"[(?=]\(?=\\b(?<name>a)"}, "pattern", ""),
        ({"enum": [[1]]}, "compound-literal", "anthropic bedrock"),
        ({"enum": []}, "malformed", ALL),
        (INTEGER | {"exclusiveMinimum": True}, "malformed", ALL),
        ({"$ref": "#"}, "recursion", "anthropic bedrock"),
        (ref("missing"), "reference", ALL),
        ({"$ref": "#/properties/z"}, "reference", "openai"),
        (ref("a") | {"description": "A"}, "reference-siblings", "openai"),
        (NULLABLE | {"default": None, "title": "A", "x-note": 1}, "keyword", ""),
    ],
)
def test_each_dialect_has_its_own_rules(value, rule, refusers):
    schema = closed(a=value, z=STRING) | DEFS
    for dialect in DIALECTS:
        assert rules(schema, dialect) == ({rule} if dialect in refusers else set()), dialect


@pytest.mark.parametrize("branches", [[STRING, INTEGER], [STRING, ref("a")]])
def test_anthropic_takes_only_plain_all_of(branches):
    assert rules(closed(a={"allOf": branches}) | DEFS, "anthropic") == {"all-of"}


@pytest.mark.parametrize(
    ("schema", "rule", "refusers"),
    [
        (obj(a=OBJECT, b={"oneOf": [STRING]}), "", ""),
        ({"properties": {}}, "root-type", ALL),
        (OBJECT, "root-properties", "openai"),
        (obj() | ROOT_UNION, "root-keyword", "openai anthropic"),
        (obj(a=any_of({"type": ["array", "null"]})), "array-items", "openai"),
        (obj(a=array([STRING])), "malformed", "anthropic"),
        (obj(**{"a b": STRING}), "property-name", "anthropic"),
    ],
)
def test_some_shapes_are_refused_without_strict(schema, rule, refusers):
    for dialect in DIALECTS:
        assert rules(schema, dialect, False) == ({rule} if dialect in refusers else set()), dialect


def deep(levels):
    return closed(a=array(deep(levels - 1))) if levels else STRING


@pytest.mark.parametrize(
    ("make", "limit", "rule"),
    [
        (deep, 10, "depth"),
        (lambda n: closed(**{f"p{i}": STRING for i in range(n)}), 5000, "properties"),
        (lambda n: closed(a={"enum": list(range(n))}), 1000, "enum-values"),
        (lambda n: closed(a={"const": "x" * (n - 1)}), 120_000, "characters"),
        (lambda n: closed(a={"enum": [f"{i:099}" for i in range(n)]}), 250, "long-enum-characters"),
    ],
)
def test_limits_are_exact(make, limit, rule):
    assert rules(make(limit), "openai") == set()
    assert rules(make(limit + 1), "openai") == {f"limit-{rule}"}


def test_names_and_literals_are_not_taken_for_keywords():
    schema = closed(oneOf=STRING, properties=STRING | {"default": {"not": {}}})
    assert check(schema, "openai") == []


def test_a_violation_says_where_what_and_how():
    [violation] = check_tools([ToolDefinition("t", None, closed(**{"a/b": {}}), True)], "openai")
    assert (violation.tool, violation.pointer) == ("t", "/properties/a~1b")
    assert str(violation) == (
        "tool 't', /properties/a~1b: the value has no type [untyped]. Give it one, or use a string."
    )


def tools(count, schema, strict=True):
    return [ToolDefinition(f"t{n}", None, schema, strict) for n in range(count)]


def test_each_tool_is_checked_by_its_own_flag():
    assert check_tools(tools(1, obj(a=STRING), False) + tools(1, obj(), None), "openai") == []


@pytest.mark.parametrize(
    ("count", "schema", "rule", "words"),
    [
        (21, closed(), "strict-tools", "21 strict tools, where Anthropic allows 20"),
        (
            5,
            closed(**dict.fromkeys("abcde", STRING)) | {"required": []},
            "optional-parameters",
            "t4: 5",
        ),
        (17, closed(a=NULLABLE), "union-parameters", "t16: 1"),
    ],
)
def test_valid_tools_can_overspend_a_budget_together(count, schema, rule, words):
    assert check_tools(tools(count - 1, schema), "anthropic") == []
    assert check_tools(tools(count, schema, False), "anthropic") == []
    [violation] = check_tools(tools(count, schema), "anthropic")
    assert (violation.rule, violation.tool) == (f"budget-{rule}", None)
    assert words in str(violation)


WORDS = (
    "type properties required items prefixItems additionalProperties patternProperties anyOf oneOf "
    "allOf not if then enum const $ref $defs $id $schema pattern format minimum exclusiveMinimum "
    "minItems maxItems multipleOf nullable default description dependencies dependentRequired "
    "propertyNames additionalItems unevaluatedItems contains a"
)
ATOMS = [None, True, False, 0, 2, -1.5, "object", "array", "string", "a", "(", "#", "#/$defs/a"]
junk = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(WORDS.split()), inner, max_size=4)
    ),
    max_leaves=12,
)


@settings(max_examples=300)
@given(junk, st.booleans(), st.sampled_from(DIALECTS), junk)
def test_junk_is_reported_and_never_crashes(schema, nest, dialect, value):
    schema = obj(a=schema) if nest else schema
    assert all(map(str, check(schema, dialect)))
    assert all(isinstance(problem, str) for problem in validator(schema)({"a": value}))
    with contextlib.suppress(SchemaError):
        assert check(convert(schema, dialect).schema, dialect) == []
    with contextlib.suppress(SchemaError):
        assert check(repair(schema, dialect), dialect, strict=False) == []
