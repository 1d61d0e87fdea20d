"""Helpers for writing test schemas, and a seeded generator of difficult ones."""

import random

STRING, INTEGER, NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
NULL, OBJECT = {"type": "null"}, {"type": "object"}
NULLABLE = {"type": ["string", "null"]}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def obj(required="", /, **properties):
    """An object; `required` is a space-separated list of names."""
    return {"type": "object", "properties": properties, "required": required.split()}


def closed(**properties):
    return obj(" ".join(properties), **properties) | {"additionalProperties": False}


def array(items, **more):
    return {"type": "array", "items": items, **more}


def any_of(*branches):
    return {"anyOf": list(branches)}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def map_of(values):
    return {"type": "object", "additionalProperties": values}


FOLDER = obj("name", name=STRING, children=array({"$ref": "#"}))
ROOT_UNION = any_of(obj("a", a=STRING), obj("b", b=INTEGER))

_LEAVES = [
    *(STRING, INTEGER, NUMBER, NULL, NULLABLE, OBJECT, {}, True),
    *({"enum": ["a", "b"]}, {"const": "a"}, {"enum": [1, True, None, "a"]}),
    {"enum": [[1], {"a": None}]},
    {"type": "integer", "minimum": 3},
    {"type": "array"},
]


def random_schema(seed):
    """Unions of look-alike objects, maps and tuples, over so few names that they collide."""
    rng = random.Random(seed)
    names = ["a", "b", rng.choice(["key", "value", "as_object", "item_0", "explicit_null"])]

    def record(depth):
        chosen = rng.sample(names, rng.randint(1, 2))
        required = " ".join(name for name in chosen if rng.random() < 0.4)
        schema = obj(required, **{name: draw(depth + 1) for name in chosen})
        if rng.random() < 0.3:
            schema["additionalProperties"] = rng.choice([False, True, INTEGER])
        return schema

    def draw(depth):
        if depth > 3 or rng.random() < 0.12 * depth:
            return rng.choice(_LEAVES + [ref("shared")] * 3 * (not defining))
        match rng.randrange(8):
            case 0:
                return array(draw(depth + 1))
            case 1:
                return map_of(draw(depth + 1))
            case 2:
                positions = [draw(depth + 1) for _ in range(rng.randint(1, 2))]
                rest = rng.choice([False, INTEGER])
                return array(rest, prefixItems=positions, minItems=rng.randint(0, 1))
            case 3:
                return any_of(*[draw(depth + 1) for _ in range(rng.randint(2, 3))])
            case 4:
                return any_of(record(depth), record(depth))
            case 5:
                return {"allOf": [obj(a=draw(depth + 1)), obj("b", b=draw(depth + 1))]}
        return record(depth)

    defining = True
    shared = record(2)
    if seed % 3 == 0:
        shared["properties"]["next"] = any_of(ref("shared"), array(ref("shared")), record(3))
    defining = False
    root = record(0) if seed % 5 else any_of(record(0), record(0))
    return root | {"$defs": {"shared": shared}}
