"""Codecs for values that strict mode cannot describe directly.

`decode` returns a value unchanged if it is not in the encoded form. `encode` raises `ValueError`
for a value that the codec does not apply to.
"""

from collections.abc import Mapping
from typing import Any, Protocol

from attrs import frozen

from toolwire.runtime import jsonio
from toolwire.strict.schema.syntax import is_of_type, same

NULL_KEY = "explicit_null"
REST_KEY = "further_items"


class Codec(Protocol):
    """Translates one level of a value to and from strict form. Equal codecs decode alike."""

    def decode(self, value: Any) -> Any: ...

    def encode(self, value: Any) -> Any: ...


def position(index: int) -> str:
    """The property that holds one position of a tuple."""
    return f"item_{index}"


def _expect(value: Any, kind: str) -> None:
    if not is_of_type(value, kind):
        raise ValueError(f"expected an {kind}")


@frozen
class Entries:
    """A map, as a list of key and value entries. If a key is repeated, the last one wins."""

    def decode(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        for entry in value:
            paired = isinstance(entry, dict) and entry.keys() == {"key", "value"}
            if not paired or not isinstance(entry["key"], str):
                raise ValueError('each entry must have a string "key", a "value" and no more')
        return {entry["key"]: entry["value"] for entry in value}

    def encode(self, value: Any) -> Any:
        _expect(value, "object")
        return [{"key": key, "value": item} for key, item in value.items()]


@frozen
class JsonText:
    """A value as JSON in a string: any value, any object, or one of some literals."""

    objects_only: bool = False
    literals: tuple[Any, ...] = ()

    def decode(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        decoded = jsonio.loads(value)
        if self.objects_only and not isinstance(decoded, dict):
            raise ValueError("the string must hold a JSON object")
        return decoded

    def encode(self, value: Any) -> Any:
        if self.objects_only:
            _expect(value, "object")
        # Use the literal's own key order and number format: the enum lists only that text.
        spelled = next((literal for literal in self.literals if same(literal, value)), value)
        return jsonio.dumps(spelled).decode()


@frozen
class Members:
    """An object with some properties renamed, or with its undeclared ones gathered in `rest`."""

    names: Mapping[str, str]
    """Each declared property's name on the wire."""
    rest: str | None

    def decode(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        original = {wire: name for name, wire in self.names.items()}
        members = {original.get(key, key): item for key, item in value.items()}
        if isinstance(members.get(self.rest), dict):
            others = members.pop(self.rest)
            if twice := members.keys() & others.keys():
                raise ValueError(f"{min(twice)!r} is given both as a property and in {self.rest}")
            members |= others
        return members

    def encode(self, value: Any) -> Any:
        _expect(value, "object")
        members = {self.names[key]: item for key, item in value.items() if key in self.names}
        if others := {key: item for key, item in value.items() if key not in self.names}:
            if self.rest is None:
                raise ValueError(f"{min(others)!r} is not a declared property")
            members[self.rest] = others
        return members


@frozen
class Positions:
    """A tuple, as an object with a property for each position and perhaps one for the rest."""

    length: int
    has_rest: bool

    def decode(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        keys = [position(index) for index in range(self.length)]
        rest = value.get(REST_KEY) or []
        if value.keys() - {REST_KEY} != set(keys) or not isinstance(rest, list):
            raise ValueError(f"expected the properties {', '.join(keys)}")
        return [value[key] for key in keys] + rest

    def encode(self, value: Any) -> Any:
        _expect(value, "array")
        if len(value) < self.length or (len(value) > self.length and not self.has_rest):
            raise ValueError(f"expected {self.length} items")
        members = {position(index): value[index] for index in range(self.length)}
        return members | {REST_KEY: value[self.length :]} if self.has_rest else members


@frozen
class Wrapped:
    """A value under a single key, for a non-object root or an ambiguous union branch."""

    key: str

    def decode(self, value: Any) -> Any:
        return value[self.key] if isinstance(value, dict) and value.keys() == {self.key} else value

    def encode(self, value: Any) -> Any:
        return {self.key: value}


@frozen
class ExplicitNull:
    """Null as a marker object, for a property where plain null means "absent"."""

    def decode(self, value: Any) -> Any:
        return None if same(value, {NULL_KEY: True}) else value

    def encode(self, value: Any) -> Any:
        if value is not None:
            raise ValueError("expected null")
        return {NULL_KEY: True}
