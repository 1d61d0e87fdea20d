"""Schemas and values that are hard to validate or convert, at any size."""

from functools import partial

from toolwire import strict

STRING = {"type": "string"}


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def expression(branches):
    """A recursive tagged union, as query filters are written."""
    node = {"$ref": "#/$defs/node"}
    arguments = {"type": "array", "items": node}
    operators = [closed(args=arguments, op={"const": f"op{i}"}) for i in range(branches)]
    union = {"oneOf": [*operators, closed(op={"const": "field"}, name=STRING)]}
    return closed(filter=node) | {"$defs": {"node": union}}


def nested(depth, name):
    value = {"op": "field", "name": name}
    for _ in range(depth):
        value = {"args": [value], "op": "op7"}
    return {"filter": value}


def tagged(branches):
    union = [closed(kind={"const": f"k{i}"}, text=STRING) for i in range(branches)]
    return closed(items={"type": "array", "items": {"oneOf": union}})


def tagged_items(branches, text):
    return {"items": [{"kind": f"k{i}", "text": text} for i in range(branches)]}


def keyed(branches):
    return closed(item={"oneOf": [closed(**{f"k{i}": STRING}) for i in range(branches)]})


def titled(branches):
    return closed(item={"oneOf": [{"const": f"k{i}", "title": f"T{i}"} for i in range(branches)]})


def chain(depth):
    table = {f"d{i}": closed(next={"$ref": f"#/$defs/d{i + 1}"}) for i in range(depth)}
    return {"$ref": "#/$defs/d0", "$defs": table | {f"d{depth}": STRING}}


def wide(properties):
    return {"type": "object", "properties": {f"p{i}": STRING for i in range(properties)}}


def validating(schema, value, *, valid):
    problems = strict.validator(schema)
    assert valid != bool(problems(value)), "wrong answer"
    return partial(problems, value)


def converting(schema, dialect="bedrock"):
    return partial(strict.convert, schema, dialect)


def restoring(schema, value):
    conversion = strict.convert(schema, "bedrock")
    assert conversion.restore(conversion.express(value)) == value, "wrong answer"
    return lambda: conversion.restore(conversion.express(value))


WORDS = {"pattern": r"^([a-zA-Z0-9]+\s?)*$"}
# Each case has a starting size, and a function from a size to the work that is timed.
CASES = {
    "validate: depth, valid": (12, lambda n: validating(expression(8), nested(n, "a"), valid=True)),
    "validate: depth, invalid": (
        12,
        lambda n: validating(expression(8), nested(n, 1), valid=False),
    ),
    "validate: near miss of a pattern": (
        4000,
        lambda n: validating(WORDS, "word " * n + "!", valid=False),
    ),
    "validate: unique objects": (
        2000,
        lambda n: validating({"uniqueItems": True}, [{"id": i} for i in range(n)], valid=True),
    ),
    "validate: unique large integers": (
        2000,
        lambda n: validating({"uniqueItems": True}, [10**30 + i for i in range(n)], valid=True),
    ),
    "validate: branches, valid": (
        800,
        lambda n: validating(tagged(n), tagged_items(n, "a"), valid=True),
    ),
    "validate: branches, invalid": (
        800,
        lambda n: validating(tagged(n), tagged_items(n, 1), valid=False),
    ),
    "compile: branches": (800, lambda n: partial(strict.validator, tagged(n))),
    "convert: tagged branches": (800, lambda n: converting(tagged(n))),
    "convert: keyed branches": (800, lambda n: converting(keyed(n))),
    "convert: literal branches": (800, lambda n: converting(titled(n))),
    "convert: recursive branches": (200, lambda n: converting(expression(n), "openai")),
    "convert: depth": (10, lambda n: converting(chain(n))),
    "convert: properties": (400, lambda n: converting(wide(n), "openai")),
    "express and restore: branches": (800, lambda n: restoring(tagged(n), tagged_items(n, "a"))),
}
