"""A schema rewritten for strict mode, and the way back for its values."""

from typing import Any

from attrs import frozen

from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.checks import check
from toolwire.strict.rules import Dialect, rules_of
from toolwire.strict.syntax import plain_copy, refusal, walk


@frozen
class Change:
    """One thing that a conversion did."""

    pointer: str
    message: str


@frozen
class Conversion:
    """A strict schema, and the way back for its values."""

    schema: JsonObject
    changes: tuple[Change, ...]

    def restore(self, arguments: Any) -> Any:
        """What the model wrote, in the shape of the original schema."""
        if isinstance(arguments, dict):
            return {k: self.restore(v) for k, v in arguments.items() if v is not None}
        return [self.restore(v) for v in arguments] if isinstance(arguments, list) else arguments


def convert(schema: Any, dialect: Dialect) -> Conversion:
    """Rewrite `schema` for strict mode."""
    root, changes = plain_copy(schema), []
    for pointer, node in walk(root):
        if "properties" in node:
            node.setdefault("additionalProperties", False)
            if not rules_of(dialect).optional_properties:
                for name, item in node["properties"].items():
                    if name not in node.get("required", ()):
                        node["properties"][name] = {"anyOf": [item, {"type": "null"}]}
                        changes.append(Change(pointer, f"{name} is nullable"))
                node["required"] = list(node["properties"])
    for violation in check(root, dialect):
        raise refusal(violation.pointer, violation.message)
    return Conversion(root, tuple(changes))
