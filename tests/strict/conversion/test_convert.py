import copy
import json
import pickle
from typing import Literal

import pydantic
import pytest

from tests.strict.instances import express_and_restore, is_valid, restore_all
from tests.strict.schemas import (
    DRAFT_7,
    FOLDER,
    INTEGER,
    NULL,
    NULLABLE,
    NUMBER,
    OBJECT,
    ROOT_UNION,
    STRING,
    any_of,
    array,
    closed,
    map_of,
    obj,
    random_schema,
    ref,
)
from toolwire.errors import DecodeError, RequestError, SchemaError
from toolwire.strict import DIALECTS, check, convert, validator


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: int = pydantic.Field(9, ge=1, le=9)


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    tricks: dict[str, tuple[int, str]] | None = None


class Household(pydantic.BaseModel):
    pet: Cat | Dog = pydantic.Field(discriminator="kind")
    others: list[Cat | Dog] = []
    favourite: Cat | None = pydantic.Field(None, description="The best one")


KEYWORDS = ("type", "properties", "required", "$ref", "items", "enum", "additional_properties")

CASES = {
    "optional at depth": obj("a", a=array(obj(b=obj(c=STRING), d=INTEGER))),
    "optional and nullable": obj(a=NULLABLE, b=any_of(INTEGER, NULL) | {"default": None}, c=NULL),
    "free-form": obj("a", a=OBJECT, b={}, c=True, d={"type": "array"}, e={"description": "Any"}),
    "empty properties below the root": obj("a", a={"type": "object", "properties": {}}),
    "maps": obj(a=map_of(True), b=map_of({}), c=map_of(STRING), d=map_of(map_of(obj(e=INTEGER)))),
    "open with properties": obj(a=STRING) | {"additionalProperties": INTEGER},
    "free-form root": OBJECT,
    "untyped root": DRAFT_7,
    "no arguments": {"type": "object", "properties": {}},
    "root union": ROOT_UNION,
    "root array": array(obj(a=STRING)),
    "root reference": ref("a") | {"$defs": {"a": obj(b=STRING)}},
    "one of the names": obj(a=STRING, b=STRING) | any_of({"required": ["a"]}, {"required": ["b"]}),
    "allOf": {
        "allOf": [obj("a", a=NUMBER), ref("b"), obj(a=INTEGER)],
        "$defs": {"b": obj(b=STRING)},
    },
    "allOf with a closed branch": obj(a={"allOf": [closed(b=STRING), obj(c=STRING)]}),
    "allOf over unions": obj(a={"allOf": [ROOT_UNION, any_of(obj(c=STRING), STRING)]}),
    "oneOf refining its parent": obj(
        "a",
        a=obj("kind", kind=STRING)
        | {"oneOf": [obj(kind={"const": "x"}, b=STRING), obj(kind={"const": "y"}, b=NULLABLE)]},
    ),
    "look-alike branches": obj("a", a=any_of(obj("b", b=NULLABLE), obj(b=STRING))),
    "map beside a list of entries": obj(
        "a", a=any_of(map_of(STRING), array(closed(key=STRING, value=STRING)))
    ),
    "string or object": obj("a", a={"type": ["string", "object"]}),
    "tuples": obj(
        a=array(False, prefixItems=[STRING, obj(b=STRING)], minItems=2),
        b={"type": "array", "prefixItems": [STRING, INTEGER]},
        c={"type": "array", "prefixItems": [NUMBER, NUMBER], "minItems": 2, "maxItems": 2},
    ),
    "draft 7 tuple": DRAFT_7
    | obj(
        a=array([STRING, obj(c=INTEGER)], additionalItems=NUMBER),
        b={"$ref": "#/properties/a/items/1"},
    ),
    "draft 7 reference": DRAFT_7
    | obj(a={"$ref": "#/definitions/a", "maxLength": 1})
    | {"definitions": {"a": STRING}},
    "draft 7 dependencies": DRAFT_7 | obj(a=STRING, b=STRING) | {"dependencies": {"a": ["b"]}},
    "draft 4 bounds": obj(a={"type": "integer", "minimum": 0, "exclusiveMinimum": True}),
    "escaped pointer": obj(**{"a/b c": obj(d=STRING), "e": {"$ref": "#/properties/a~1b%20c"}}),
    "pydantic": Household.model_json_schema(),
    "lookaround": obj("a", a={"type": "string", "pattern": "^(?!x)[a-z]+$"}),
    "patternProperties": obj(
        a={"type": "object", "patternProperties": {"^x-": STRING, "^n[0-9]$": obj(b=INTEGER)}}
    ),
    "type lists": obj("a", a={"type": ["integer", "number", "array"], "items": STRING}),
    "literals": obj(a={"const": 1}, b={"enum": [1, True, "1", None, 1.5, [1], {"c": None}]}),
    "required but undeclared": obj("a b", a=STRING),
    "names that are keywords": obj(**dict.fromkeys(KEYWORDS, STRING)) | map_of(INTEGER),
    "names that Anthropic refuses": obj(**{"a[b]": STRING, "a_b_": INTEGER, "é" * 70: STRING}),
    "declared in a condition": obj("a", a={"enum": ["x", "y"]}, c=obj(d=STRING))
    | {"if": obj(a={"const": "x"}), "then": obj("b", b=INTEGER, c=obj(e=STRING))},
    "forbidden properties": obj(a=False, b={"not": {}}, c=any_of({"not": {}}, STRING)),
    "unevaluated": {"allOf": [obj(a=STRING), obj(b=STRING)], "unevaluatedProperties": False},
}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("name", CASES)
def test_both_directions(name, dialect):
    schema = CASES[name]
    before = copy.deepcopy(schema)
    conversion = convert(schema, dialect)
    assert schema == before
    assert check(conversion.schema, dialect) == []
    assert conversion.changes
    assert express_and_restore(schema, conversion) == 20
    if not ("declared in a condition" in name or name == "one of the names"):
        assert restore_all(schema, conversion) == 20
    again = convert(conversion.schema, dialect)
    assert (again.schema, again.changes) == (conversion.schema, [])


@pytest.mark.parametrize("seed", range(60))
def test_both_directions_on_generated_schemas(seed):
    schema = random_schema(seed)
    for dialect in ("openai", "anthropic") if seed % 3 else ("openai",):
        conversion = convert(schema, dialect)
        assert express_and_restore(schema, conversion, 8) and restore_all(schema, conversion, 8)


def test_only_introduced_nulls_are_removed():
    inner = obj("id note", id=INTEGER, size=STRING | {"enum": ["S", "L"]}, note=NULLABLE)
    conversion = convert(obj("rows", rows=array(inner)), "openai")
    size = conversion.schema["properties"]["rows"]["items"]["properties"]["size"]
    assert size == {"type": ["string", "null"], "enum": ["S", "L", None]}
    written = {"rows": [{"id": 1, "size": None, "note": None}]}
    assert conversion.restore(written) == {"rows": [{"id": 1, "note": None}]}


def test_absent_and_null_stay_apart_unless_defaults_apply():
    schema = obj(a=NULLABLE | {"default": None}, b=NULLABLE | {"default": "x"})
    exact = convert(schema, "openai")
    assert exact.express({"a": None}) == {"a": {"explicit_null": True}, "b": None}
    brief = convert(schema, "openai", defaults_apply=True)
    assert brief.schema["properties"]["a"] == NULLABLE | {"default": None}
    assert brief.restore(brief.express({"a": None, "b": None})) == {"b": None}


def test_optional_properties_stay_optional_where_they_may():
    conversion = convert(obj(a=STRING), "anthropic")
    assert conversion.schema == obj(a=STRING) | {"additionalProperties": False}
    assert list(map(str, conversion.changes)) == [
        "the root: closed the object to undeclared properties"
    ]


@pytest.mark.parametrize("labels", [OBJECT, map_of(True), map_of({}), map_of(STRING)])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_map_is_never_closed(labels, dialect):
    conversion = convert(obj("labels", labels=labels), dialect)
    written = conversion.express({"labels": {"team": "red"}})
    assert is_valid(conversion.schema)(written)
    assert conversion.restore(written) == {"labels": {"team": "red"}}
    assert "/properties/labels" in [change.pointer for change in conversion.changes]


@pytest.mark.parametrize(
    "schema",
    [
        FOLDER,
        obj(a=ref("a")) | {"$defs": {"a": obj(b=ref("b")), "b": any_of(STRING, array(ref("a")))}},
        obj(a={"allOf": [{"$ref": "#"}, obj(b=STRING)]}),
        obj(a=ref("e"))
        | {
            "$defs": {
                "e": any_of(STRING, *[obj(f"k{n}", **{f"k{n}": ref("e")}) for n in range(14)])
            }
        },
    ],
)
def test_recursion_stays_a_reference_or_is_refused_by_name(schema):
    conversion = convert(schema, "openai")
    assert '"$ref"' in json.dumps(conversion.schema)
    assert express_and_restore(schema, conversion, 5) and restore_all(schema, conversion, 5)
    with pytest.raises(SchemaError, match=r"'#.*' is recursive") as caught:
        convert(schema, "anthropic")
    assert caught.value.pointer in str(caught.value)


def test_a_description_beside_a_pointer_survives():
    end = {"$ref": "#/properties/start", "description": "Last point"}
    strict = convert(obj("start end", start=obj(x=NUMBER), end=end), "openai").schema
    assert strict["properties"] == {
        "start": ref("start"),
        "end": {"description": "Last point", "anyOf": [ref("start")]},
    }


def test_references_by_anchor_identifier_and_outside_defs():
    schema = obj(
        "a b c d",
        a={"$ref": "#word"},
        b={"$id": "inner", **obj("e", e=ref("n")), "$defs": {"n": INTEGER}},
        c={"$ref": "inner"},
        d={"$ref": "#/components/schemas/D"},
    )
    schema["$defs"] = {"w": STRING | {"$anchor": "word"}, "n": STRING}
    schema["components"] = {"schemas": {"D": NUMBER | {"nullable": True}}}
    accepts = is_valid(convert(schema, "openai").schema)
    value = {"a": "x", "b": {"e": 1}, "c": {"e": 2}, "d": None}
    assert accepts(value) and validator(schema)(value) == []
    assert not accepts(value | {"c": {"e": "x"}})


def test_properties_from_several_branches_of_any_of_can_be_given_together():
    parts = [{"properties": {name: STRING}, "required": [name]} for name in "bcd"]
    conversion = convert(obj(a=STRING) | any_of(*parts), "openai")
    for value in ({"b": "1"}, {"a": "1", "b": "2", "d": "3"}):
        assert is_valid(conversion.schema)(written := conversion.express(value))
        assert conversion.restore(written) == value


def test_nullable_is_honoured_beside_any_keyword():
    schema = obj(
        "a b",
        a={"type": "string", "enum": ["x"], "nullable": True},
        b={"allOf": [closed(c=STRING)], "nullable": True},
    )
    assert is_valid(convert(schema, "openai").schema)({"a": None, "b": None})


def test_a_missing_constraint_moves_to_the_description_and_is_enforced_locally():
    schema = obj("a", a={"type": "integer", "minimum": 1, "description": "How many"})
    conversion = convert(schema, "anthropic")
    assert conversion.schema["properties"]["a"] == {
        "type": "integer",
        "description": "How many\nMust satisfy minimum: 1",
    }
    assert validator(schema)(conversion.restore({"a": 0})) == [
        "/a: 0 is less than the minimum of 1"
    ]


def test_the_model_is_told_of_one_of_only_where_branches_overlap():
    def told(*branches):
        return "exactly one" in json.dumps(convert(obj(a={"oneOf": branches}), "openai").schema)

    assert told(obj(b=STRING), obj(c=STRING))
    assert not told(closed(kind={"const": "x"}), closed(kind={"const": "y"}), STRING)


def test_enums_past_the_limits_move_to_the_description():
    many = {"enum": [f"v{n}" for n in range(1200)]}
    strict = convert(obj("a b", a=many, b={"enum": ["x"]}), "openai").schema["properties"]
    assert "enum" not in strict["a"] and '"v1199"' in strict["a"]["description"]
    assert strict["b"]["enum"] == ["x"]


def nested(levels, leaf=STRING):
    for _ in range(levels):
        leaf = obj(a=leaf)
    return leaf


def test_a_free_form_value_at_the_depth_limit_becomes_text():
    conversion = convert(nested(10, OBJECT), "openai")
    assert "written as JSON" in json.dumps(conversion.schema)
    assert express_and_restore(nested(10, OBJECT), conversion)


def doubling(levels):
    defs = {f"d{n}": closed(a=ref(f"d{n + 1}"), b=ref(f"d{n + 1}")) for n in range(levels)}
    return obj(a=ref("d0")) | {"$defs": defs | {f"d{levels}": STRING}}


def test_shared_definitions_are_not_multiplied_out():
    assert len(json.dumps(convert(doubling(60), "anthropic").schema)) < 20_000


def looped():
    schema = obj()
    schema["properties"]["a"] = schema["properties"]["b"] = schema
    return schema


CHAIN = {f"d{n}": ref(f"d{n + 1}") for n in range(3000)} | {"d3000": STRING}


@pytest.mark.parametrize(
    ("schema", "pointer", "words"),
    [
        (obj(a=ref("missing")), "/properties/a", "names nothing"),
        (obj(a={"$ref": "https://example.invalid/a.json"}), "/properties/a", "names nothing"),
        (obj(a=ref("a")) | {"$defs": {"a": {"allOf": [ref("a")]}}}, "/$defs/a", "lead back"),
        (obj(a={"$dynamicRef": "#a"}), "/properties/a", "dynamicRef"),
        (obj(a={"type": "text"}), "/properties/a", "type must be"),
        (obj(a={"type": "array", "enum": ["x"]}), "/properties/a", "no value"),
        (
            obj("a", a={"allOf": [obj("b", b=STRING), obj(b=NUMBER)]}),
            "/properties/a/allOf/0/properties/b",
            "no value",
        ),
        (obj("a") | {"additionalProperties": False}, "", "'a' is required"),
        (nested(11), "/properties/a" * 10, "deeper than the 10"),
        (
            obj(a={"allOf": [any_of(obj(**{f"a{n}": STRING}), obj()) for n in range(40)]}),
            "/properties/a",
            "alternatives",
        ),
        (obj(**{f"p{n}": STRING for n in range(5001)}), "", "5001 properties"),
        (obj(a=ref("d0")) | {"$defs": CHAIN}, "", "too deeply"),
        (looped(), "", "contains itself"),
        (obj(a={"default": {1, 2}}), "/properties/a/default", "set is not JSON"),
        ([], "", "not list"),
        (False, "", "no value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_have_a_path(schema, pointer, words):
    with pytest.raises(SchemaError, match=words) as caught:
        convert(schema, "openai")
    assert caught.value.pointer == pointer
    assert (pointer or "the root") in str(caught.value)


def test_an_unknown_dialect_is_named():
    with pytest.raises(RequestError, match="one of openai, anthropic, bedrock"):
        convert(OBJECT, "gemini")


def test_restore_passes_over_what_is_not_in_the_strict_shape():
    schema = obj(a=OBJECT, b=any_of(obj(c=STRING, d=STRING), obj(e=STRING)), f=NULLABLE, g={})
    for dialect in DIALECTS:
        restore = convert(schema, dialect).restore
        for value in (
            {"a": {"x": None}, "z": None},
            {"b": 5, "f": {}},
            {"g": {"x": [1]}},
            [],
            None,
        ):
            assert restore(value) == value
    assert convert(schema, "openai").restore({"b": {"c": "x", "d": None, "z": 1}}) == {
        "b": {"c": "x", "z": 1}
    }


@pytest.mark.parametrize(
    ("dialect", "written", "words"),
    [
        ("anthropic", {"additional_properties": "{oops"}, "/rows/0/additional_properties.*JSON"),
        ("anthropic", {"additional_properties": "[]"}, "must hold a JSON object"),
        (
            "anthropic",
            {"a": "x", "additional_properties": '{"a": 1}'},
            "/rows/0: 'a' is given both",
        ),
        ("openai", {"additional_properties": [{"key": 1}]}, "each entry"),
    ],
)
def test_an_undecodable_value_is_named(dialect, written, words):
    conversion = convert(obj(rows=array(obj(a=STRING) | map_of(True))), dialect)
    with pytest.raises(DecodeError, match=words):
        conversion.restore({"rows": [written]})


def test_express_picks_the_branch_whose_constraints_hold():
    branches = [obj("a", a=NUMBER | {"maximum": 0}, b=STRING), obj("a", a=NUMBER, c=STRING)]
    conversion = convert(obj("v", v=any_of(*branches)), "openai")
    assert conversion.express({"v": {"a": 1}}) == {"v": {"a": 1, "c": None}}
    with pytest.raises(DecodeError, match="/v: 'z' is not a declared property"):
        conversion.express({"v": {"a": 1, "z": 1}})


def test_nested_look_alike_unions_do_not_take_exponential_time():
    branches = [obj("next tag", next=ref("n"), tag=closed(k={"const": k}), o=STRING) for k in "xy"]
    conversion = convert(obj("n", n=ref("n")) | {"$defs": {"n": any_of(NULL, *branches)}}, "openai")
    value = None
    for _ in range(60):
        value = {"next": value, "tag": {"k": "y"}}
    assert conversion.restore(conversion.express({"n": value})) == {"n": value}


def test_a_conversion_pickles_and_shares_nothing_with_its_input():
    schema = copy.deepcopy(FOLDER)
    conversion = convert(schema, "openai")
    schema["properties"].clear()
    loaded = pickle.loads(pickle.dumps(conversion))
    assert loaded == conversion
    assert loaded.restore({"name": "a", "children": None}) == {"name": "a"}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("keys", [{"enum": ["a", "b"]}, ref("keys")], ids=["inline", "referred"])
def test_a_map_offers_no_second_place_for_its_required_keys(dialect, keys):
    def record(*required):
        scores = map_of(NUMBER) | {"propertyNames": keys, "required": list(required)}
        return obj("v", v=scores) | {"$defs": {"keys": {"enum": ["a", "b"]}}}

    whole = convert(record("a", "b"), dialect)
    assert list(whole.schema["properties"]["v"]["properties"]) == ["a", "b"]
    for schema in (record("a", "b"), record("a")):
        assert restore_all(schema, convert(schema, dialect))
    partial, value = convert(record("a"), dialect), {"v": {"a": 1, "b": 2}}
    assert partial.restore(partial.express(value)) == value


def test_a_default_is_a_keyword_only_where_it_fits():
    either = any_of(STRING, INTEGER) | {"default": 1}
    schema = obj(
        "a", a=any_of(either, NULL), b=INTEGER | {"default": "5"}, c={"enum": ["x"], "default": ""}
    )
    a, b, c = convert(schema, "openai").schema["properties"].values()
    assert [branch.get("default") for branch in a["anyOf"]] == [None, 1, None]
    assert b == {"type": ["integer", "null"], "description": 'default: "5"'}
    assert c["description"] == 'default: ""' and "default" not in c
