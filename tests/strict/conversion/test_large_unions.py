"""Unions too large to compare branch by branch, and enums at the edge of a limit."""

import pytest

from tests.strict.schemas import STRING, array, closed, obj, ref
from toolwire.strict import check, convert

LABELS = {"type": "object", "additionalProperties": STRING}
NOTE = "Must match exactly one"


def round_trip(conversion, value):
    assert conversion.restore(conversion.express(value)) == value


def test_a_large_recursive_union_is_written_once():
    branches = [closed(op={"const": n}, args=array(ref("node"))) for n in range(400)]
    schema = closed(filter=ref("node")) | {"$defs": {"node": {"oneOf": branches}}}
    conversion = convert(schema, "openai")
    [union] = conversion.schema["$defs"].values()
    assert len(union["anyOf"]) == 400 and NOTE not in str(conversion.schema)
    round_trip(conversion, {"filter": {"op": 399, "args": [{"op": 7, "args": []}]}})


def test_each_use_of_a_large_union_keeps_its_own_description_and_absence():
    union = {"oneOf": [closed(op={"const": n}) for n in range(20)]}
    uses = {"a": ref("u"), "b": ref("u"), "c": ref("u"), "d": ref("u") | {"description": "D"}}
    conversion = convert(obj("a d", **uses) | {"$defs": {"u": union}}, "openai")
    described = [k for k, use in conversion.schema["properties"].items() if "description" in use]
    assert described == ["d"]
    made_required = [c.pointer for c in conversion.changes if "required" in c.message]
    assert made_required == ["/properties/b", "/properties/c"]
    round_trip(conversion, {"a": {"op": 1}, "c": {"op": 2}, "d": {"op": 3}})


def test_look_alikes_are_found_among_many_branches():
    branches = [closed(kind={"const": n}, data=LABELS) for n in range(30)]
    branches.append(closed(kind={"enum": [99, 17]}, data=array(STRING)))
    conversion = convert(closed(item={"oneOf": branches}), "openai")
    assert sum("tell it apart" in change.message for change in conversion.changes) == 1
    assert NOTE in str(conversion.schema)
    for kind, data in ((17, {}), (17, []), (29, {"a": "b"}), (99, ["a"])):
        round_trip(conversion, {"item": {"kind": kind, "data": data}})


@pytest.mark.parametrize(("size", "kept"), [(250, True), (251, False)])
def test_only_an_enum_of_over_250_values_has_a_length_limit(size, kept):
    enums = {
        name: {"enum": [f"{i:099}" for i in range(n)]} for name, n in (("a", size), ("b", 300))
    }
    strict = convert(closed(**enums), "openai").schema
    assert check(strict, "openai") == []
    assert ("enum" in strict["properties"]["a"]) == kept
