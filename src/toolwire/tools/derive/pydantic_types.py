"""Typed schemas for pydantic types, made by pydantic. Imported only when one is used."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from toolwire import strict
from toolwire.errors import SchemaError
from toolwire.runtime import jsonio
from toolwire.runtime.digits import Number, text_of
from toolwire.runtime.jsonio import JsonObject
from toolwire.strict.schema.drafts import upgrade
from toolwire.strict.schema.syntax import malformed, plain_copy, types_of, walk
from toolwire.tools.derive.annotations import Unsupported
from toolwire.tools.derive.scalars import exact_integer
from toolwire.tools.derive.typed_schema import Mismatch, TypedSchema, show

_DECIMAL = "toolwire-decimal"
_JSON_TYPES = {
    dict: {"object"},
    list: {"array"},
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"integer", "number"},
    Number: {"integer", "number"},
    type(None): {"null"},
}


class _Generator(GenerateJsonSchema):
    """Pydantic's schemas, with the repairs that let every provider accept them."""

    def generate(self, *args: Any, **kwargs: Any) -> JsonObject:
        schema = super().generate(*args, **kwargs)
        if any(malformed(node) for _, node in walk(schema)):
            upgrade(schema)  # `json_schema_extra` may be written in an older draft.
        for _, node in walk(schema):
            if "array" in types_of(node):
                node.setdefault("items", {})
            try:
                plain_copy(node.get("default"))
            except SchemaError:  # Such as infinity. Pydantic still applies it.
                del node["default"]
        return schema

    def tuple_schema(self, schema: Any) -> JsonObject:
        """A tuple whose items are alike is a plain array, as it is outside pydantic."""
        written = super().tuple_schema(schema)
        items = written.get("prefixItems", ())
        if items and written.get("maxItems") == len(items) == items.count(items[0]):
            written["items"] = written.pop("prefixItems")[0]
        return written


class _DecimalMarker(_Generator):
    """Gives a `Decimal` a format of its own, so that it can be told from a float or a string."""

    def decimal_schema(self, schema: Any) -> JsonObject:
        return {"type": "number", "format": _DECIMAL}


def from_pydantic(annotation: Any, definitions: JsonObject) -> TypedSchema:
    """The typed schema of `annotation`. Its `$defs` are added to `definitions`."""
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(annotation)
        full_schema = adapter.json_schema(schema_generator=_Generator)
    except PydanticUserError as error:
        raise Unsupported(f"pydantic has no schema for it ({error.message})") from None
    local_definitions, suffix = full_schema.get("$defs", {}), ""
    while any(
        definitions.get(name + suffix, each) != each for name, each in local_definitions.items()
    ):
        suffix += "_"  # Another class of the same name is there already.
    schema = (
        adapter.json_schema(ref_template=f"#/$defs/{{model}}{suffix}", schema_generator=_Generator)
        if suffix
        else dict(full_schema)
    )
    definitions.update({name + suffix: each for name, each in schema.pop("$defs", {}).items()})
    marked = adapter.json_schema(schema_generator=_DecimalMarker)
    validator = cache(lambda: strict.validator(full_schema))

    def build(value: Any) -> Any:
        definitions = marked.get("$defs", {})
        # Validate against the schema first, because pydantic would coerce "1" to an integer.
        if problems := validator()(_prepared(value, [full_schema], local_definitions)):
            raise Mismatch([("", problem) for problem in problems])
        try:
            return adapter.validate_json(jsonio.dumps(_prepared(value, [marked], definitions)))
        except ValidationError as error:
            found = [("".join(f"/{key}" for key in e["loc"]), e["msg"]) for e in error.errors()]
            raise Mismatch(found) from None

    types = [
        str(branch.get("type", "value")) for branch in _branches([full_schema], local_definitions)
    ]
    expected = f"a JSON {' or '.join(dict.fromkeys(types))}"
    return TypedSchema(
        schema, expected, lambda value: _admits([full_schema], value, local_definitions), build
    )


def _branches(schemas: list[Any], definitions: JsonObject) -> Iterator[JsonObject]:
    """The alternatives that the schemas offer, through references and unions."""
    for schema in schemas:
        if not isinstance(schema, dict):
            continue
        if "$ref" in schema:
            target = definitions.get(schema["$ref"].rpartition("/")[2], {})
            yield from _branches([target], definitions)
        elif members := schema.get("anyOf") or schema.get("oneOf"):
            yield from _branches(members, definitions)
        else:
            yield schema


def _admits(schemas: list[Any], value: Any, definitions: JsonObject) -> bool:
    kinds = _JSON_TYPES.get(type(value), set())
    types = [branch.get("type") for branch in _branches(schemas, definitions)]
    return any(not isinstance(kind, str) or kind in kinds for kind in types)


def _number(number: float, branches: list[JsonObject]) -> float | str:
    """A form in which pydantic reads every digit: text for a `Decimal`, an int for an `int`."""
    types = {kind for each in branches if each.get("format") != _DECIMAL for kind in types_of(each)}
    if "number" in types:
        return float(number)
    text = text_of(number)
    if any(branch.get("format") == _DECIMAL for branch in branches):
        # As text, it could be taken for a union's string. So only if digits would be lost.
        return text if "string" not in types or text != repr(float(number)) else float(number)
    if "integer" not in types:
        return float(number)
    if (whole := exact_integer(number)) is None and not number % 1:
        raise Mismatch(f"expected an integer, got {show(number)}")
    return float(number) if whole is None else whole


def _prepared(value: Any, schemas: list[Any], definitions: JsonObject) -> Any:
    """The value with exact numbers, and without the nulls that stand for omitted properties."""
    if isinstance(value, float):
        return _number(value, list(_branches(schemas, definitions)))
    if not isinstance(value, dict | list):
        return value
    branches = list({id(each): each for each in _branches(schemas, definitions)}.values())
    if isinstance(value, list):
        return [
            _prepared(item, [_item(each, index) for each in branches], definitions)
            for index, item in enumerate(value)
        ]
    kept = {}
    for name, item in value.items():
        owners = [each for each in branches if name in each.get("properties", ())]
        children = [each["properties"][name] for each in owners]
        optional = any(name not in each.get("required", ()) for each in owners)
        if item is not None or not optional or _admits(children, None, definitions):
            children = children or [
                child
                for each in branches
                for child in (
                    each.get("additionalProperties"),
                    *each.get("patternProperties", {}).values(),
                )
            ]
            kept[name] = _prepared(item, children, definitions)
    return kept


def _item(schema: JsonObject, index: int) -> Any:
    positions = schema.get("prefixItems", ())
    return positions[index] if index < len(positions) else schema.get("items")
