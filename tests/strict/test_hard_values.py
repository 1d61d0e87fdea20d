"""Schemas and values on which a plain validator hangs, crashes or says nothing useful."""

import asyncio
import datetime

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.strict.schemas import INTEGER, STRING, any_of, array, closed, obj, ref
from toolwire.strict import validator

CHILDREN = obj(args=array(ref("node")))
TAGGED = [closed(args=array(ref("node")), op={"const": op}) for op in ("and", "or", "not")]


def recursive(node):
    return validator(ref("node") | {"$defs": {"node": node}})


def nested(value, depth=90):
    for _ in range(depth):
        value = {"args": [value], "op": "not"}
    return value


@pytest.mark.parametrize(
    "node",
    [
        {"oneOf": TAGGED},
        any_of(*(CHILDREN | {"minProperties": n} for n in range(3))),
        {"allOf": [CHILDREN, CHILDREN | {"minProperties": 1}]},
        {"if": CHILDREN, "then": CHILDREN, "else": CHILDREN},
        any_of(*TAGGED) | {"unevaluatedProperties": False},
    ],
)
def test_the_cause_is_found_deep_in_a_recursive_schema(node):
    problems = recursive(node)
    assert problems(nested({"op": "or", "args": []})) == []
    expected = "/args/0" * 90 + "/args: 1 is not of type 'array'"
    assert problems(nested({"op": "or", "args": 1})) == [expected]


def test_the_reasons_of_an_untagged_union_survive_a_long_path():
    problems = recursive(any_of(CHILDREN, INTEGER))
    reasons = "no alternative fits: 'x' is not of type 'object'; 'x' is not of type 'integer'"
    assert problems(nested("x")) == ["/args/0" * 90 + f": {reasons}"]


@pytest.mark.parametrize(
    ("items", "unique"),
    [
        ([10**30 + n for n in range(20_000)], True),
        ([1, True, "1", [1], {"1": 1}, None, 0, False, ["a", "b"], ["a','b"]], True),
        ([[1], [1.0]], False),
        ([0, -0.0], False),
        ([{"a": 1, "b": 2}, {"b": 2, "a": 1}], False),
    ],
)
def test_unique_items(items, unique):
    assert (validator({"uniqueItems": True})(items) == []) == unique
    assert validator({"uniqueItems": False})(items) == []


async def test_nothing_is_fetched(server, tmp_path):
    (file := tmp_path / "schema.json").write_text("false")
    remote = obj(a={"$ref": server.url}, b={"$ref": file.as_uri()}, c={"$ref": "c"}, d=INTEGER)
    schema = remote | {"$schema": f"{server.url}/draft", "$id": f"{server.url}/tool"}
    found = await asyncio.to_thread(lambda: validator(schema)(dict.fromkeys("abcd", "x")))
    assert (found, server.requests) == (["/d: 'x' is not of type 'integer'"], [])


def test_an_unknown_tag_is_answered_with_the_known_ones():
    problems = recursive({"oneOf": TAGGED})
    assert problems({"op": "xor", "args": []}) == ["/op: 'xor' is not one of ['and', 'or', 'not']"]
    assert problems({"args": []}) == ["'op' is a required property"]


@pytest.mark.parametrize(
    ("schema", "value", "problem"),
    [
        (closed(), {"a": 1, "b": 2}, "additional properties are not allowed: 'a', 'b'"),
        (
            {"allOf": [obj(a=True)], "unevaluatedProperties": False},
            {"a": 1, "b": 2},
            "additional properties are not allowed: 'b'",
        ),
        ({"patternProperties": {r"^\p{Lu}": INTEGER}}, {"É/": "x"}, "/É~1: 'x' is not of type"),
        ({"propertyNames": {"maxLength": 1}}, {"ab": 1}, "the property name 'ab' is too long"),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1}, "'b' is required with 'a'"),
        ({"dependentSchemas": {"a": obj("b")}}, {"a": 1}, "'b' is a required property"),
        ({"prefixItems": [STRING], "items": False}, ["a", 1], "maximum number of items is 1"),
        ({"prefixItems": [True], "unevaluatedItems": False}, [1, 2], "has items that"),
        ({"contains": STRING}, [1], "at least 1 of the items must match {'type': 'string'}"),
        ({"not": {"const": 1}}, 1, "1 must not match {'const': 1}"),
        ({"oneOf": [INTEGER, {"minimum": 0}]}, 1, "more than one alternative fits"),
        (any_of(obj("a"), obj("b")), {}, "'a' is a required property; 'b' is a required"),
        ({"uniqueItems": True}, [{"id": n % 1999} for n in range(2000)], "non-unique"),
        (obj(a=ref("no")) | {"$defs": {"no": False}}, {"a": 1}, "/a: 1 is not allowed here"),
        ({"maximum": 10**30}, 10**30 + 1, "is greater than the maximum"),
        (obj(a=STRING), {"a": datetime.date(2026, 1, 1)}, "the value is not JSON"),
    ],
)
def test_a_problem_says_what_to_correct(schema, value, problem):
    [found] = validator(schema)(value)
    assert problem in found


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^([a-zA-Z0-9]+\s?)*$", "Quarterly report", "Quarterly revenue report " * 9 + "!"),
        (r"^([a-z]+\s?)*(?<!x)$", "a b", "a" * 99 + "!"),
        (r"^\p{L}+$", "Zoë", "Z0"),
        (r"^\w+$", "José_1", "a-b"),
        (r"^\w{1,300}@\w{1,300}$", "é@b", "a@b!"),
        (r"^[\w-.]+\Z", "a-b.c", "a,b"),
        (r"^[\\w]$", "w", "a"),
        (r"^{id}[^]a{,2}$", "{id}\naa", "{id}\naaa"),
        (r"^(?P<q>['\"]).*(?P=q)$", "'a'", "'a\""),
        (r"^\ud83d\ude00$", "😀", "a"),
        (r"^a$", "a", "a\n"),
        (r"(?is)^a.b[.]\.$", "A\nb..", "a\nbx."),
    ],
)
def test_patterns(pattern, good, bad):
    problems = validator({"pattern": pattern})
    assert problems(good) == []
    assert problems(bad)[0].endswith(f"does not match {pattern!r}")


def test_lone_surrogates_are_characters_like_any_other():
    problems = validator(closed(**{"\ud800": {"enum": ["\ud801"], "maxLength": 1}}))
    assert problems({"\ud800": "\ud801"}) == []
    assert "is not one of" in problems({"\ud800": "\ud802"})[0]


def test_long_chains_of_references_cannot_overflow_the_native_stack():
    table = {f"n{i}": ref(f"n{i + 1}") for i in range(500)} | {"n500": array(ref("n0"))}
    problems, value = validator(ref("n0") | {"$defs": table}), []
    assert problems([[1]]) == ["/0/0: 1 is not of type 'array'"]
    for _ in range(900):
        value = [value]
    assert problems(value) == ["the value is nested too deeply to be checked"]


NAMES = st.sampled_from("ab")
VALUES = st.recursive(
    st.sampled_from([None, True, 1, 2.5, "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner),
    max_leaves=4,
)
LEAVES = st.sampled_from([True, False, STRING, INTEGER, {"const": 1}, {"required": ["a"]}])


def applying(inner):
    def keyed(keywords, held):
        return st.dictionaries(st.sampled_from(keywords.split()), held, max_size=2)

    return st.builds(
        lambda *parts: {keyword: held for part in parts for keyword, held in part.items()},
        keyed("items contains not if then additionalProperties unevaluatedProperties", inner),
        keyed("anyOf oneOf allOf prefixItems", st.lists(inner, min_size=1, max_size=2)),
        keyed("properties patternProperties", st.dictionaries(NAMES, inner)),
    )


@given(st.recursive(LEAVES, applying, max_leaves=8), VALUES)
def test_verdicts_agree_with_another_validator(schema, value):
    valid = jsonschema.Draft202012Validator(schema).is_valid(value)
    assert (validator(schema)(value) == []) == valid
