"""The repairs that a schema needs even without strict, and that keep its meaning."""

from typing import Any

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.checks import check
from toolwire.strict.drafts import modernise
from toolwire.strict.rules import Dialect, rules_of
from toolwire.strict.syntax import plain_copy, refusal, types_of, walk


def repair(schema: Any, dialect: Dialect) -> JsonObject:
    """A copy of `schema` that the dialect takes without strict, and that admits the same calls.

    Raises:
        SchemaError: No such schema is known, as for a union at the root.
    """
    rules = rules_of(dialect)
    root = plain_copy(schema)
    if root is True or root is None:
        root = {}
    if isinstance(root, dict) and check(root, dialect, strict=False):
        modernise(root)
        # Arguments are always an object, so saying so excludes no call.
        if "type" not in root or "object" in types_of(root):
            root["type"] = "object"
        if rules.root_needs_properties:
            root.setdefault("properties", {})
        if rules.arrays_need_items:
            for _, node in walk(root):
                if "array" in types_of(node):
                    node.setdefault("items", {})
    for violation in check(root, dialect, strict=False):
        raise refusal(violation.pointer, f"{violation.message}. {violation.remedy}.")
    return dict(root)
