import asyncio

import pytest

from tests.strict.schemas import (
    DRAFT_7,
    FOLDER,
    INTEGER,
    NULL,
    STRING,
    any_of,
    array,
    closed,
    obj,
    ref,
)
from toolwire.strict import validator
from toolwire.testing import ScriptedServer


def test_problems_have_paths():
    problems = validator(obj("a b", a=array(INTEGER)))({"a": [1, "x"]})
    assert problems == ["/a/1: 'x' is not of type 'integer'", "'b' is a required property"]


def test_a_union_reports_the_branch_that_was_meant():
    shapes = [closed(kind={"const": kind}, **{size: INTEGER}) for kind, size in ("ab", "cd")]
    check = validator(obj(v=any_of(NULL, *shapes)))
    assert check({"v": {"kind": "c", "d": "x"}}) == ["/v/d: 'x' is not of type 'integer'"]
    assert check({"v": 1})[0].startswith("/v: no alternative fits: 1 is not of type 'null'")


def test_a_long_value_does_not_crowd_out_the_reason():
    [problem] = validator(obj(a=INTEGER))({"a": "x" * 10_000})
    assert len(problem) < 150 and problem.endswith("is not of type 'integer'")
    assert len(validator(array(INTEGER))(["x"] * 1000)) == 20


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        (array([STRING], additionalItems=False), ["a"], ["a", "b"]),
        ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        (DRAFT_7 | ref("s") | {"maxLength": 1, "$defs": {"s": STRING}}, "long", 1),
        (ref("s") | {"maxLength": 1, "$defs": {"s": STRING}}, "a", "long"),
        (obj(a=STRING | {"required": True}), {"a": ""}, {}),
        (STRING | {"nullable": True, "enum": ["a"]}, None, "b"),
        (ref("s") | {"nullable": True, "$defs": {"s": STRING}}, None, 1),
        ({"multipleOf": 0.1}, 0.3, 0.35),
        ({"pattern": r"^(?<x>a)\k<x>$"}, "aa", "ab"),
        (FOLDER, {"name": "a", "children": [{"name": "b"}]}, {"name": "a", "children": [{}]}),
    ],
)
def test_drafts_and_openapi_are_honoured(schema, good, bad):
    assert validator(schema)(good) == []
    assert validator(schema)(bad)


@pytest.mark.parametrize(
    "broken",
    [
        ref("missing"),
        {"$ref": "#/properties/a"},
        {"type": "text", "minimum": "3"},
        {"pattern": r"\p{L}("},
        "string",
        {"not": ref("missing")},
        {"oneOf": [ref("missing"), ref("absent")]},
        {"if": ref("missing"), "then": False},
        {"patternProperties": {"(": {}}, "additionalProperties": False},
    ],
)
def test_a_broken_part_is_passed_over_and_the_rest_applies(broken):
    check = validator(obj(a=broken, b=INTEGER))
    assert check({"a": "x"}) == check({"a": {"k": 1}}) == []
    assert check({"a": "x", "b": "y"}) == ["/b: 'y' is not of type 'integer'"]


async def test_no_reference_is_fetched():
    async with ScriptedServer() as server:
        schema = obj(a={"$ref": f"{server.url}/a.json"}) | {"$schema": f"{server.url}/meta"}
        assert await asyncio.to_thread(lambda: validator(schema)({"a": 1})) == []
        assert server.requests == []


def test_a_value_too_deep_to_check_is_not_taken_as_valid():
    value = {}
    for _ in range(2000):
        value = {"name": "a", "children": [value]}
    assert validator(FOLDER)(value) == ["the value is nested too deeply to be checked"]
