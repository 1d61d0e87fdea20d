"""Derives a `TypedSchema` from a type annotation.

Goal: one self-contained schema, with `$defs` only for recursive types and for generated models
that are used again.

Plan: recurse through the annotation, using `scalars`, `composites` and `constraints` for each part.
Classes and aliases are tracked while they are being derived. One that is met again inside itself
becomes a `$ref`, whose loader is looked up in a cell that is filled when the type is done.
"""

import dataclasses
import inspect
import re
from collections import OrderedDict, abc, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum, Flag
from types import UnionType
from typing import (
    Annotated,
    Any,
    Final,
    Literal,
    LiteralString,
    NamedTuple,
    NotRequired,
    Required,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

import attrs
from typing_extensions import (
    ReadOnly,
    is_typeddict,
)

from toolwire.errors import RequestError
from toolwire.plain import to_plain
from toolwire.runtime.codec.fields import fields, is_model
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.derive import (
    annotations,
    composites,
    constraints,
    generated,
    pydantic_fields,
    scalars,
)
from toolwire.tools.derive.annotations import Unsupported
from toolwire.tools.derive.composites import Property
from toolwire.tools.derive.docstrings import Docs, read_docs
from toolwire.tools.derive.typed_schema import TypedSchema

EMPTY: Any = inspect.Parameter.empty
"""The default of a member that has none, or whose default is not a fixed value."""

_ARRAYS: dict[Any, Callable[..., Any]] = {
    **dict.fromkeys([list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable], list),
    deque: deque,
}
_SETS = {set: set, abc.Set: set, abc.MutableSet: set, frozenset: frozenset}
_MAPS = {dict: dict, abc.Mapping: dict, abc.MutableMapping: dict, OrderedDict: OrderedDict}
# Stops a generic type that expands forever, such as a `Box[T]` that holds a `Box[list[T]]`.
_MAX_NESTING = 16
_QUALIFIERS = (Required, NotRequired, ReadOnly, Final)


class Member(NamedTuple):
    """A parameter of a function or a field of a class."""

    name: str
    annotation: Any
    required: bool
    default: Any = EMPTY


class Deriver:
    """Derives the typed schemas of one document. Most types are written in place."""

    def __init__(self) -> None:
        self._definitions: JsonObject = {}
        self._enclosing: list[tuple[Any, list[TypedSchema]]] = []
        self._names: list[tuple[Any, str]] = []  # Annotations are not always hashable.
        self._models: dict[type, TypedSchema] = {}

    def document(self, typed: TypedSchema) -> JsonObject:
        """The complete JSON Schema with its `$defs`, as a deep copy."""
        schema: JsonObject = typed.schema | (
            {"$defs": self._definitions} if self._definitions else {}
        )
        if "$ref" in schema:  # Providers require "type": "object" on the root itself.
            schema = self._definitions[schema.pop("$ref").rpartition("/")[2]] | schema
        document: JsonObject = to_plain(schema)
        return document

    def derive_property(self, member: Member, description: str | None) -> Property:
        """A member as a property, with its default and description in the schema."""
        annotation = member.annotation
        while get_origin(annotation) in _QUALIFIERS:
            [annotation] = get_args(annotation)
        settings = pydantic_fields.read_member(member.name, annotation, member.default)
        typed = self.derive(settings.annotation)
        if description:
            annotated = typed.schema.get("description") if _is_annotated(annotation) else None
            typed = typed.with_keywords(
                description=f"{description} {annotated}" if annotated else description
            )
        required, default, make = member.required, member.default, None
        if pydantic_fields.is_field(default):
            required, default = True, EMPTY
        if default is EMPTY and (field := settings.default):
            required, make = False, pydantic_fields.default_maker(field)
            default = EMPTY if field.default_factory else field.default
        if settings.validate_default and (make or default is not EMPTY):
            make = _validated(typed, make or (lambda _: default))
        if default is not EMPTY:
            with suppress(RequestError):  # A sentinel, most likely.
                if typed.fits(plain := to_plain(default)):
                    typed = typed.with_keywords(default=plain)
        keyword = member.name if settings.alias else None
        return Property(settings.alias or member.name, typed, required, keyword, make)

    def derive(self, annotation: Any) -> TypedSchema:
        """The typed schema of an annotation. Raises `Unsupported` if it has none."""
        annotation = type(None) if annotation is None else annotation
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if origin is Any or origin is object:
            return scalars.ANYTHING
        if origin is Annotated:
            markers = list(constraints.flatten(arguments[1:]))
            for field in filter(pydantic_fields.is_field, markers):
                pydantic_fields.refuse_member_settings(field)
            if any(map(constraints.needs_pydantic, markers)):
                return self._pydantic(annotation)
            return constraints.annotate(self.derive(arguments[0]), markers)
        if origin in _QUALIFIERS and arguments:
            return self.derive(arguments[0])
        if origin is Union or origin is UnionType:
            members = [self.derive(member) for member in generated.json_members(arguments)]
            if not members:
                raise Unsupported("a file has no JSON Schema")
            return composites.union(members) if len(members) > 1 else members[0]
        if origin is Literal:
            return scalars.choice(arguments)
        if origin is LiteralString:
            return self.derive(str)
        if isinstance(origin, TypeVar):
            choices = origin.__constraints__ or [origin.__bound__ or Any]
            members = [self.derive(annotations.evaluate(each, origin)) for each in choices]
            return composites.union(members) if len(members) > 1 else members[0]
        if hasattr(origin, "__supertype__"):  # A NewType.
            return self.derive(origin.__supertype__)
        if type(origin).__name__ == "TypeAliasType":
            value = annotations.evaluate(origin.__value__, origin)
            value = annotations.substitute(value, annotations.bindings(annotation))
            return self._inline_or_reference(annotation, lambda: self.derive(value))
        if isinstance(origin, type) and (typed := self._class(annotation, origin, arguments)):
            return typed
        raise Unsupported(
            f"{inspect.formatannotation(annotation)} has no JSON Schema. Use JSON's own types, "
            "an Enum, an attrs class, a dataclass, a TypedDict or a pydantic model"
        )

    def _class(self, annotation: Any, cls: type, arguments: tuple[Any, ...]) -> TypedSchema | None:
        if typed := scalars.scalar(cls):
            return typed
        if issubclass(cls, Enum):
            return None if issubclass(cls, Flag) else scalars.choice(cls)
        if hasattr(cls, "__get_pydantic_core_schema__") or hasattr(cls, "__pydantic_validator__"):
            return self._pydantic(annotation)
        if cls is tuple and hasattr(annotation, "__args__") and ... not in arguments:
            return composites.fixed([self.derive(item) for item in arguments])
        first, second, *_ = *arguments, Any, Any
        if cls is tuple or cls in _ARRAYS:
            return composites.array(self.derive(first), _ARRAYS.get(cls, tuple))
        if cls in _SETS:
            if getattr(get_origin(first) or first, "__hash__", True) is None:
                raise Unsupported(f"a set cannot hold {inspect.formatannotation(first)}")
            return composites.distinct(self.derive(first), _SETS[cls])
        if cls in _MAPS:
            return composites.mapping(self.derive(first), self.derive(second), _MAPS[cls])
        if is_model(cls):
            return self._generated(cls)
        named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
        if named_tuple or attrs.has(cls) or dataclasses.is_dataclass(cls) or is_typeddict(cls):
            return self._inline_or_reference(annotation, lambda: self._record(annotation, cls))
        return None

    def _pydantic(self, annotation: Any) -> TypedSchema:
        from toolwire.tools.derive.pydantic_types import from_pydantic

        return from_pydantic(annotation, self._definitions)

    def _generated(self, cls: type) -> TypedSchema:
        """A generated model. From its second use it is a reference, since APIs reuse theirs."""
        if cls in self._models and all(other != cls for other, _ in self._enclosing):
            self._enclosing.append((cls, [self._models[cls]]))
            reference = self._reference(cls, [self._models[cls]])
            self._definitions[reference.schema["$ref"].rpartition("/")[2]] = self._models[
                cls
            ].schema
            return reference
        self._models[cls] = self._inline_or_reference(cls, lambda: self._wire_record(cls))
        return self._models[cls]

    def _wire_record(self, cls: type) -> TypedSchema:
        hints, described = annotations.class_hints(cls), generated.field_descriptions(cls)
        properties = []
        for field in fields(cls):
            member = Member(field.key, hints[field.name], field.required)
            try:
                if field.required or generated.json_members(field.members):
                    properties.append(self.derive_property(member, described.get(field.name)))
            except Unsupported as error:
                raise Unsupported(f"in {cls.__name__}.{field.name}, {error}") from None
        typed = composites.record(properties, generated.constructor(cls))
        about = inspect.cleandoc(cls.__doc__ or "")
        return typed.with_keywords(description=about) if about else typed

    def _record(self, annotation: Any, cls: type) -> TypedSchema:
        docs, bound = _class_docs(cls), annotations.bindings(annotation)
        properties = []
        for member in _members(cls):
            member = member._replace(annotation=annotations.substitute(member.annotation, bound))
            try:
                properties.append(self.derive_property(member, docs.fields.get(member.name)))
                if properties[-1].keyword:
                    raise Unsupported("an alias needs a pydantic model or a function's parameter")
            except Unsupported as error:
                raise Unsupported(f"in {cls.__name__}.{member.name}, {error}") from None
        typed = composites.record(properties, None if is_typeddict(cls) else cls)
        return typed.with_keywords(description=docs.description) if docs.description else typed

    def _inline_or_reference(
        self, annotation: Any, build: Callable[[], TypedSchema]
    ) -> TypedSchema:
        """The result of `build`, or a reference to it if the type turns out to be recursive."""
        for other, cell in self._enclosing:
            if other == annotation:
                return self._reference(annotation, cell)
        origin = get_origin(annotation)
        if (
            origin
            and sum(get_origin(other) is origin for other, done in self._enclosing if not done)
            > _MAX_NESTING
        ):
            raise Unsupported(f"{origin.__name__} holds ever new variants of itself")
        cell = []
        self._enclosing.append((annotation, cell))
        cell.append(build())
        name = next((name for other, name in self._names if other == annotation), None)
        if name is None:
            self._enclosing = [entry for entry in self._enclosing if entry[1] is not cell]
            return cell[0]
        # Keep it in `_enclosing`, so that later uses share the definition.
        self._definitions[name] = cell[0].schema
        return self._reference(annotation, cell)

    def _reference(self, annotation: Any, cell: list[TypedSchema]) -> TypedSchema:
        name = next((name for other, name in self._names if other == annotation), None)
        if name is None:
            name = re.sub(r"\W", "_", (get_origin(annotation) or annotation).__name__, flags=re.A)
            while name in self._definitions:
                name += "_"
            self._names.append((annotation, name))
            self._definitions[name] = {}
        return TypedSchema(
            {"$ref": f"#/$defs/{name}"},
            f"a {name}",
            lambda value: not cell or cell[0].fits(value),
            lambda value: cell[0].build(value),
            lambda value: cell[0].distance(value),
        )


def _validated(typed: TypedSchema, make: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`make`, with its default checked and converted as if the model had written it."""
    return lambda others: typed.load(to_plain(make(others)))


def _is_annotated(annotation: Any) -> bool:
    return get_origin(annotation) is Annotated


def _class_docs(cls: type) -> Docs:
    """The class's description, with field descriptions from its own and its bases' docstrings."""
    fields: dict[str, str] = {}
    for base in reversed(cls.__mro__):
        docstring = base.__doc__ or ""
        generated = docstring.startswith(f"{base.__name__}(")  # By dataclass or NamedTuple.
        docs = read_docs(None if generated else docstring)
        fields |= docs.fields
    return Docs(docs.description, fields)


def _members(cls: Any) -> Iterator[Member]:
    """The constructor arguments of a record class, or the keys of a TypedDict."""
    types = annotations.class_hints(cls)
    if is_typeddict(cls):
        for name, hint in types.items():
            yield Member(name, hint, _is_required(hint, name in cls.__required_keys__))
    elif attrs.has(cls):
        for each in attrs.fields(cls):
            fixed = each.default is not attrs.NOTHING and not hasattr(each.default, "factory")
            if each.init:
                hint = types.get(each.name, each.type or Any)
                default = each.default if fixed else EMPTY
                yield Member(each.alias, hint, each.default is attrs.NOTHING, default)
    else:
        for name, parameter in inspect.signature(cls).parameters.items():
            hint = types.get(name, Any)
            hint = hint.type if isinstance(hint, dataclasses.InitVar) else hint
            yield Member(name, hint, parameter.default is EMPTY, parameter.default)


def _is_required(hint: Any, otherwise: bool) -> bool:
    # `__required_keys__` does not see these qualifiers inside postponed annotations.
    while (origin := get_origin(hint)) in (Annotated, *_QUALIFIERS):
        if origin in (Required, NotRequired):
            return origin is Required
        hint = get_args(hint)[0]
    return otherwise
