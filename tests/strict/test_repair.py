import copy

import pytest

from tests.strict.instances import Instances, is_valid
from tests.strict.schemas import (
    DRAFT_7,
    INTEGER,
    NUMBER,
    OBJECT,
    ROOT_UNION,
    STRING,
    any_of,
    array,
    closed,
    obj,
    ref,
)
from toolwire.errors import SchemaError
from toolwire.strict import DIALECTS, check, repair


def test_the_usual_repairs_add_nothing_else():
    assert repair(OBJECT, "openai") == {"type": "object", "properties": {}}
    assert repair(obj(rows={"type": "array"}), "openai") == obj(rows=array({}))
    assert repair(OBJECT, "anthropic") == OBJECT


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "schema",
    [
        DRAFT_7,
        {"type": ["object", "null"], "properties": {"a": {"type": ["array", "null"]}}},
        DRAFT_7
        | obj(
            a=array([STRING, INTEGER], additionalItems=False), b={"$ref": "#/properties/a/items/1"}
        ),
        obj(a=INTEGER | {"minimum": 0, "exclusiveMinimum": True}),
        ref("a") | {"$defs": {"a": closed(b=STRING)}},
        {"allOf": [obj("a", a=NUMBER), ref("b")], "$defs": {"b": obj("b", a=INTEGER, b=STRING)}},
        {"allOf": [obj(a=STRING), obj(b={"$ref": "#/allOf/0/properties/a"})]},
        any_of(closed(a=STRING)),
    ],
)
def test_a_repair_admits_the_same_calls(schema, dialect):
    before = copy.deepcopy(schema)
    repaired = repair(schema, dialect)
    assert schema == before
    assert check(repaired, dialect, strict=False) == []
    source = Instances(schema)
    drawn = [source.draw([schema], 0) for _ in range(40)]
    calls = [value for value in drawn if isinstance(value, dict)]
    calls += [call | extra for call in calls for extra in ({"a": 0.5}, {"b": "x"}, {"z": 1})]
    assert list(map(is_valid(repaired), calls)) == list(map(is_valid(schema), calls))


def test_slips_are_corrected():
    schema = obj(a={"type": "int", "required": True, "description": None}, b={"properties": []})
    assert repair(obj(a={"minimum": "1"}), "openai") == obj(a={"minimum": 1})
    assert repair(schema, "anthropic") == obj("a", a=INTEGER, b={"properties": {}})


@pytest.mark.parametrize(
    ("schema", "dialect", "pointer"),
    [
        (ROOT_UNION, "openai", ""),
        (STRING, "bedrock", ""),
        ({"allOf": [closed(a=STRING), obj(b=STRING)]}, "anthropic", ""),
        (obj(**{"a b": STRING}), "anthropic", "/properties/a b"),
        (obj(a={"type": "text"}), "anthropic", "/properties/a"),
    ],
)
def test_what_is_beyond_repair_has_a_path(schema, dialect, pointer):
    with pytest.raises(SchemaError) as caught:
        repair(schema, dialect)
    assert caught.value.pointer == pointer
