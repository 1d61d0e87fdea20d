"""Validates JSON against a schema in one of Google's discovery documents."""

import json
import re
from functools import cache

from jsonschema import Draft202012Validator

from tests.support.reference import reference

_FORMATS = {
    "byte": {"pattern": r"^[A-Za-z0-9+/_-]*={0,2}$"},
    "int32": {"minimum": -(2**31), "maximum": 2**31 - 1},
}


def _as_json_schema(node, names):
    """As the server reads it: no undeclared members, and those called required are."""
    if "$ref" in node:  # The document refers to a few schemas that it does not have.
        return {"$ref": f"#/$defs/{node['$ref']}"} if node["$ref"] in names else {}
    if node["type"] == "any":
        return {}
    schema = {key: node[key] for key in ("type", "enum") if key in node}
    schema |= _FORMATS.get(node.get("format"), {})
    for key in node.keys() & {"items", "additionalProperties"}:
        schema[key] = _as_json_schema(node[key], names)
    if "properties" in node:
        members = node["properties"]
        schema["properties"] = {key: _as_json_schema(members[key], names) for key in members}
        schema["required"] = [
            key for key in members if re.match(r"Required\.", members[key].get("description", ""))
        ]
        schema.setdefault("additionalProperties", False)
    return schema


@cache
def _validator(document, schema):
    schemas = json.loads(reference(f"vendor-specs/{document}").read_bytes())["schemas"]
    definitions = {name: _as_json_schema(node, schemas) for name, node in schemas.items()}
    return Draft202012Validator({"$ref": f"#/$defs/{schema}", "$defs": definitions})


def violations(document, schema, body):
    """What is wrong with `body`, as `path: message` lines."""
    errors = _validator(document, schema).iter_errors(body)
    return [f"{error.json_path}: {error.message[:200]}" for error in errors]
