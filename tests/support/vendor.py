"""Validates JSON against a schema in a vendor's own OpenAPI document."""

import json
from functools import cache

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from tests.support.reference import reference


def _as_meant(node):
    """Vendors write `oneOf` over variants that overlap, and `nullable` in 3.1 documents."""
    if isinstance(node, list):
        return [_as_meant(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _as_meant(value) for key, value in node.items()}
    if isinstance(node.get("oneOf"), list) and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node


@cache
def _components(document):
    text = reference(f"vendor-specs/{document}").read_text(encoding="utf-8")
    return _as_meant(json.loads(text)["components"])


@cache
def _validator(document, schema):
    root = {"$ref": f"#/components/schemas/{schema}", "components": _components(document)}
    return Draft202012Validator(root)


def violations(document, schema, body):
    """What is wrong with `body`, as `path: message` lines."""
    errors = [best_match([error]) for error in _validator(document, schema).iter_errors(body)]
    return [f"{error.json_path}: {error.message[:200]}" for error in errors]
