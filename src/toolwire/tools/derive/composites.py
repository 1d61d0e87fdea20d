"""Shapes made of other shapes: arrays, maps, records and unions."""

from collections.abc import Callable, Sequence
from typing import Any

from attrs import evolve, frozen

from toolwire.errors import DecodeError, ToolError
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.derive.annotations import Unsupported
from toolwire.tools.derive.typed_schema import Mismatch, TypedSchema, load_all, show


@frozen
class Property:
    """A property of a record."""

    name: str
    shape: TypedSchema
    required: bool


def _is_array(value: Any) -> bool:
    return isinstance(value, list)


def _is_object(value: Any) -> bool:
    return isinstance(value, dict)


def array(item: TypedSchema, collect: Callable[[list[Any]], Any]) -> TypedSchema:
    """Any number of items, as a list, tuple or deque."""

    def build(value: list[Any]) -> Any:
        return collect(load_all((index, item, each) for index, each in enumerate(value)))

    return TypedSchema({"type": "array", "items": item.schema}, "an array", _is_array, build)


def distinct(item: TypedSchema, kind: Callable[[list[Any]], Any]) -> TypedSchema:
    """A set."""

    def collect(items: list[Any]) -> Any:
        try:
            members = kind(items)
        except TypeError:
            raise Mismatch("the items must be simple values") from None
        if len(members) < len(items):
            raise Mismatch("the items must be distinct")
        return members

    return array(item, collect).saying(uniqueItems=True)


def fixed(items: Sequence[TypedSchema]) -> TypedSchema:
    """A tuple of known length."""
    size, schemas = len(items), [item.schema for item in items]
    alike = schemas and all(schema == schemas[0] for schema in schemas)
    layout = {"items": schemas[0]} if alike else {"prefixItems": schemas, "items": {}}
    return TypedSchema(
        {
            "type": "array",
            **(layout if items else {"items": {}}),
            "minItems": size,
            "maxItems": size,
        },
        f"an array of {size} items",
        lambda value: _is_array(value) and len(value) == size,
        lambda value: tuple(load_all(zip(range(size), items, value, strict=True))),
    )


def mapping(
    key: TypedSchema, item: TypedSchema, collect: Callable[[JsonObject], Any]
) -> TypedSchema:
    """An object with free keys."""
    names = key.schema
    if names.get("type") == "integer":
        written = {"enum": [str(number) for number in names["enum"]]} if "enum" in names else {}
        names = {"type": "string", **(written or {"pattern": "^(0|-?[1-9][0-9]*)$"})}
        key = _from_text(key)
    elif names and names.get("type") != "string":
        raise Unsupported("the keys of a JSON object must be strings or integers")
    schema = {"type": "object", "additionalProperties": item.schema or True}
    if names.keys() - {"type"}:
        schema["propertyNames"] = names

    def build(value: JsonObject) -> Any:
        keys = load_all((name, key, name) for name in value)
        items = load_all((name, item, each) for name, each in value.items())
        return collect(dict(zip(keys, items, strict=True)))

    return TypedSchema(schema, "an object", _is_object, build)


def _from_text(number: TypedSchema) -> TypedSchema:
    def build(text: str) -> Any:
        try:
            return number.load(jsonio.loads(text))
        except DecodeError:
            raise Mismatch(f"expected {number.expected} as the key") from None

    return evolve(number, fits=lambda text: True, build=build)


def record(fields: Sequence[Property], construct: Callable[..., Any] | None = None) -> TypedSchema:
    """An object with known properties, as a dict or as the keywords of `construct`."""
    by_name = {field.name: field for field in fields}
    schema = {
        "type": "object",
        "properties": {field.name: field.shape.schema for field in fields},
        "required": [field.name for field in fields if field.required],
        "additionalProperties": False,
    }
    known = f"the properties are {', '.join(by_name)}" if fields else "there are no properties"

    def build(value: JsonObject) -> Any:
        given, problems = {}, []
        for name, item in value.items():
            if (field := by_name.get(name)) is None:
                problems.append(("", f"unexpected property {show(name)}; {known}"))
            elif item is not None or field.required or field.shape.fits(None):
                given[name] = item  # Any other null is how a model leaves a property out.
        missing = [field.name for field in fields if field.required and field.name not in value]
        problems += [("", f"the required property {show(name)} is missing") for name in missing]
        items = load_all(((name, by_name[name].shape, given[name]) for name in given), problems)
        keywords = dict(zip(given, items, strict=True))
        try:
            return construct(**keywords) if construct else keywords
        except (ValueError, ToolError) as error:  # The class's own validators.
            raise Mismatch(str(error.args[0]) if error.args else repr(error)) from error

    tags = [field for field in fields if len(field.shape.schema.get("enum", ())) == 1]
    required = {field.name for field in fields if field.required}

    def distance(value: JsonObject) -> int:
        stated = [tag for tag in tags if value.get(tag.name) is not None]
        wrong_tags = sum(not tag.shape.fits(value[tag.name]) for tag in stated)
        return 1000 * wrong_tags + len(value.keys() - by_name) + len(required - value.keys())

    return TypedSchema(schema, "an object", _is_object, build, distance)


def union(members: Sequence[TypedSchema]) -> TypedSchema:
    """The first member that takes the value."""

    def build(value: Any) -> Any:
        candidates = [member for member in members if member.fits(value)]
        if len(candidates) > 1:
            # Trying every member would double the work at each level of a recursive union.
            near = [member for member in candidates if not member.distance(value)]
            candidates = near or [min(candidates, key=lambda member: member.distance(value))]
            candidates.sort(key=lambda member: _changes_number(member.schema, value))
        failures = []
        for member in candidates:
            try:
                return member.build(value)
            except Mismatch as mismatch:
                failures.append(mismatch)
        raise min(failures, key=lambda failure: len(failure.problems))

    return TypedSchema(
        {"anyOf": [member.schema for member in members]},
        " or ".join(dict.fromkeys(member.expected for member in members)),
        lambda value: any(member.fits(value) for member in members),
        build,
        lambda value: min(member.distance(value) for member in members if member.fits(value)),
    )


def _changes_number(schema: JsonObject, value: Any) -> bool:
    return bool(schema.get("type") == ("integer" if isinstance(value, float) else "number"))
