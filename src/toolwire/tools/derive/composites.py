"""Typed schemas built from other typed schemas: arrays, maps, records and unions."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from attrs import evolve, frozen

from toolwire.errors import DecodeError, ToolError
from toolwire.runtime import jsonio
from toolwire.runtime.digits import Digits
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.derive.annotations import Unsupported
from toolwire.tools.derive.typed_schema import Mismatch, TypedSchema, load_all, show

# In choosing a union member, a wrong discriminator outweighs missing or unexpected keys.
_WRONG_DISCRIMINATOR_PENALTY = 1000
# While a union tries several members: what each union below it made of each value. The value is
# kept with its outcome, so that its id is not used again.
_outcomes: ContextVar[dict[tuple[int, int], tuple[Any, Any]] | None] = ContextVar(
    "outcomes", default=None
)


@frozen
class Property:
    """A property of a record.

    Attributes:
        keyword: Its name in Python, if that is not `name`.
        default: Makes its value from the other properties', where Python would supply none.
    """

    name: str
    typed: TypedSchema
    required: bool
    keyword: str | None = None
    default: Callable[[dict[str, Any]], Any] | None = None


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

    return array(item, collect).with_keywords(uniqueItems=True)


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
    """An object with arbitrary keys, which are strings or integers."""
    names = key.schema
    if names.get("type") == "integer":
        written = {"enum": [str(number) for number in names["enum"]]} if "enum" in names else {}
        names = {"type": "string", **(written or {"pattern": "^(0|-?[1-9][0-9]*)$"})}
        key = _integer_key(key)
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


def _integer_key(number: TypedSchema) -> TypedSchema:
    def build(text: str) -> Any:
        try:
            return number.load(Digits(text).restore(jsonio.loads(text)))
        except DecodeError:
            raise Mismatch(f"expected {number.expected} as the key") from None

    return evolve(number, fits=lambda text: True, build=build)


def record(
    properties: Sequence[Property], construct: Callable[..., Any] | None = None
) -> TypedSchema:
    """An object with known properties, loaded as a dict or passed to `construct` as keywords."""
    by_name = {prop.name: prop for prop in properties}
    if len(by_name) < len(properties):
        raise Unsupported("an alias gives two properties the same name")
    schema = {
        "type": "object",
        "properties": {prop.name: prop.typed.schema for prop in properties},
        "required": [prop.name for prop in properties if prop.required],
        "additionalProperties": False,
    }
    known = f"the properties are {', '.join(by_name)}" if properties else "there are no properties"

    def build(value: JsonObject) -> Any:
        given, problems = {}, []
        for name, item in value.items():
            if (prop := by_name.get(name)) is None:
                problems.append(("", f"unexpected property {show(name)}; {known}"))
            elif item is not None or prop.required or prop.typed.fits(None):
                given[name] = item  # Any other null means that the property was omitted.
        missing = [prop.name for prop in properties if prop.required and prop.name not in value]
        problems += [("", f"the required property {show(name)} is missing") for name in missing]
        items = load_all(((name, by_name[name].typed, given[name]) for name in given), problems)
        keywords = {by_name[n].keyword or n: item for n, item in zip(given, items, strict=True)}
        for prop in properties:
            if prop.default and prop.name not in given:
                keywords[prop.keyword or prop.name] = prop.default(keywords)
        try:
            return construct(**keywords) if construct else keywords
        except (ValueError, ToolError) as error:  # The class's own validators.
            raise Mismatch(str(error.args[0]) if error.args else repr(error)) from error

    discriminators = [prop for prop in properties if len(prop.typed.schema.get("enum", ())) == 1]
    required = {prop.name for prop in properties if prop.required}

    def distance(value: JsonObject) -> int:
        stated = [prop for prop in discriminators if value.get(prop.name) is not None]
        wrong = sum(not prop.typed.fits(value[prop.name]) for prop in stated)
        return (
            _WRONG_DISCRIMINATOR_PENALTY * wrong
            + len(value.keys() - by_name)
            + len(required - value.keys())
        )

    return TypedSchema(schema, "an object", _is_object, build, distance)


def union(members: Sequence[TypedSchema]) -> TypedSchema:
    """A union, which loads a value with the closest member that accepts it."""

    def build(value: Any) -> Any:
        candidates = [member for member in members if member.fits(value)]
        if len(candidates) > 1:
            exact = [member for member in candidates if not member.distance(value)]
            candidates = exact or [min(candidates, key=lambda member: member.distance(value))]
        if len(candidates) == 1:
            return candidates[0].build(value)
        candidates.sort(key=lambda member: _changes_number(member.schema, value))
        return _load_once(members, candidates, value)

    return TypedSchema(
        {"anyOf": [member.schema for member in members]},
        " or ".join(dict.fromkeys(member.expected for member in members)),
        lambda value: any(member.fits(value) for member in members),
        build,
        lambda value: min(member.distance(value) for member in members if member.fits(value)),
    )


def _load_once(members: object, candidates: list[TypedSchema], value: Any) -> Any:
    """Load with the first candidate that can, unless this union has already seen the value.

    Members that share a recursive child would otherwise double the work at each level.
    """
    if (known := _outcomes.get()) is None:
        known = {}
    if (key := (id(members), id(value))) not in known:
        token = _outcomes.set(known)
        try:
            known[key] = value, _try_each(candidates, value)
        finally:
            _outcomes.reset(token)
    if isinstance(outcome := known[key][1], Mismatch):
        raise Mismatch(outcome.problems)
    return outcome


def _try_each(candidates: list[TypedSchema], value: Any) -> Any:
    """The loaded value, or else the `Mismatch` with the fewest problems."""
    failures = []
    for member in candidates:
        try:
            return member.build(value)
        except Mismatch as mismatch:
            failures.append(mismatch)
    return min(failures, key=lambda failure: len(failure.problems))


def _changes_number(schema: JsonObject, value: Any) -> bool:
    """Whether loading by this schema would turn an int into a float, or the reverse."""
    return bool(schema.get("type") == ("integer" if isinstance(value, float) else "number"))
