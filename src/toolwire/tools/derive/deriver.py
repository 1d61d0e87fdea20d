"""From a type annotation to its shape."""

import dataclasses
import inspect
import re
from collections import OrderedDict, abc, deque
from collections.abc import Callable, Iterator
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

from toolwire.core.plain import to_plain
from toolwire.errors import RequestError
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.derive import annotations, composites, constraints, scalars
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
_MAX_NESTING = 16
_QUALIFIERS = (Required, NotRequired, ReadOnly, Final)


class Member(NamedTuple):
    """A parameter of a function or a field of a class."""

    name: str
    annotation: Any
    required: bool
    default: Any = EMPTY


class Deriver:
    """Derives the shapes of one document. Only types that contain themselves become `$defs`."""

    def __init__(self) -> None:
        self._definitions: JsonObject = {}
        self._open: list[tuple[Any, list[TypedSchema]]] = []
        self._names: list[tuple[Any, str]] = []  # Annotations are not always hashable.

    def document(self, shape: TypedSchema) -> JsonObject:
        """The shape's schema as a whole document, sharing no dict with another."""
        schema: JsonObject = shape.schema | (
            {"$defs": self._definitions} if self._definitions else {}
        )
        if "$ref" in schema:  # Providers want a root that says "object" itself.
            schema = self._definitions[schema.pop("$ref").rpartition("/")[2]] | schema
        document: JsonObject = to_plain(schema)
        return document

    def field(self, member: Member, description: str | None) -> Property:
        """A member as a property, with its default and description in the schema."""
        shape = self.shape(member.annotation)
        if description:
            own = shape.schema.get("description") if _is_annotated(member.annotation) else None
            shape = shape.saying(description=f"{description} {own}" if own else description)
        if member.default is not EMPTY:
            try:
                default = to_plain(member.default)
            except RequestError:
                return Property(member.name, shape, member.required)  # A sentinel, most likely.
            if shape.fits(default):
                shape = shape.saying(default=default)
        return Property(member.name, shape, member.required)

    def shape(self, annotation: Any) -> TypedSchema:
        """The shape of a type, or `Unsupported`."""
        annotation = type(None) if annotation is None else annotation
        origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
        if origin is Any or origin is object:
            return scalars.ANYTHING
        if origin is Annotated:
            markers = list(constraints.flatten(arguments[1:]))
            if any(map(constraints.needs_pydantic, markers)):
                return self._pydantic(annotation)
            return constraints.annotate(self.shape(arguments[0]), markers)
        if origin in _QUALIFIERS and arguments:
            return self.shape(arguments[0])
        if origin is Union or origin is UnionType:
            return composites.union([self.shape(member) for member in arguments])
        if origin is Literal:
            return scalars.choice(arguments)
        if origin is LiteralString:
            return self.shape(str)
        if isinstance(origin, TypeVar):
            choices = origin.__constraints__ or [origin.__bound__ or Any]
            shapes = [self.shape(annotations.evaluate(each, origin)) for each in choices]
            return composites.union(shapes) if len(shapes) > 1 else shapes[0]
        if hasattr(origin, "__supertype__"):  # A NewType.
            return self.shape(origin.__supertype__)
        if type(origin).__name__ == "TypeAliasType":
            value = annotations.evaluate(origin.__value__, origin)
            value = annotations.substitute(value, annotations.bindings(annotation))
            return self._named(annotation, lambda: self.shape(value))
        if isinstance(origin, type) and (shape := self._class(annotation, origin, arguments)):
            return shape
        raise Unsupported(
            f"{inspect.formatannotation(annotation)} has no JSON Schema. Use JSON's own types, "
            "an Enum, an attrs class, a dataclass, a TypedDict or a pydantic model"
        )

    def _class(self, annotation: Any, cls: type, arguments: tuple[Any, ...]) -> TypedSchema | None:
        if shape := scalars.scalar(cls):
            return shape
        if issubclass(cls, Enum):
            return None if issubclass(cls, Flag) else scalars.choice(cls)
        if hasattr(cls, "__get_pydantic_core_schema__") or hasattr(cls, "__pydantic_validator__"):
            return self._pydantic(annotation)
        if cls is tuple and hasattr(annotation, "__args__") and ... not in arguments:
            return composites.fixed([self.shape(item) for item in arguments])
        first, second, *_ = *arguments, Any, Any
        if cls is tuple or cls in _ARRAYS:
            return composites.array(self.shape(first), _ARRAYS.get(cls, tuple))
        if cls in _SETS:
            if getattr(get_origin(first) or first, "__hash__", True) is None:
                raise Unsupported(f"a set cannot hold {inspect.formatannotation(first)}")
            return composites.distinct(self.shape(first), _SETS[cls])
        if cls in _MAPS:
            return composites.mapping(self.shape(first), self.shape(second), _MAPS[cls])
        named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
        if named_tuple or attrs.has(cls) or dataclasses.is_dataclass(cls) or is_typeddict(cls):
            return self._named(annotation, lambda: self._record(annotation, cls))
        return None

    def _pydantic(self, annotation: Any) -> TypedSchema:
        from toolwire.tools.derive.pydantic_types import pydantic_shape

        return pydantic_shape(annotation, self._definitions)

    def _record(self, annotation: Any, cls: type) -> TypedSchema:
        docs, bound = _class_docs(cls), annotations.bindings(annotation)
        fields = []
        for member in _members(cls):
            member = member._replace(annotation=annotations.substitute(member.annotation, bound))
            try:
                fields.append(self.field(member, docs.fields.get(member.name)))
            except Unsupported as error:
                raise Unsupported(f"in {cls.__name__}.{member.name}, {error}") from None
        shape = composites.record(fields, None if is_typeddict(cls) else cls)
        return shape.saying(description=docs.description) if docs.description else shape

    def _named(self, annotation: Any, derive: Callable[[], TypedSchema]) -> TypedSchema:
        """The shape that `derive` gives; or a reference to it, if it turns out to hold itself."""
        for other, cell in self._open:
            if other == annotation:
                return self._reference(annotation, cell)
        origin = get_origin(annotation)
        if (
            origin
            and sum(get_origin(other) is origin for other, done in self._open if not done)
            > _MAX_NESTING
        ):
            raise Unsupported(f"{origin.__name__} holds ever new variants of itself")
        cell = []
        self._open.append((annotation, cell))
        cell.append(derive())
        name = next((name for other, name in self._names if other == annotation), None)
        if name is None:
            self._open = [entry for entry in self._open if entry[1] is not cell]
            return cell[0]
        # It stays open, so that later uses share the definition.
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


def _is_annotated(annotation: Any) -> bool:
    return get_origin(annotation) is Annotated


def _class_docs(cls: type) -> Docs:
    """The class's own description, with what it and its bases say of their fields."""
    fields: dict[str, str] = {}
    for base in reversed(cls.__mro__):
        docstring = base.__doc__ or ""
        generated = docstring.startswith(f"{base.__name__}(")  # By dataclass or NamedTuple.
        docs = read_docs(None if generated else docstring)
        fields |= docs.fields
    return Docs(docs.description, fields)


def _members(cls: Any) -> Iterator[Member]:
    """What it takes to make an instance of a record class."""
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
