"""Inspects the fields and type annotations of models, and reports values of the wrong type."""

import re
import sys
from collections.abc import Callable
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin

import attrs
from typing_extensions import TypeAliasType

from toolwire.errors import DecodeError
from toolwire.runtime.codec.formats import FORMATS
from toolwire.runtime.files import FileInput
from toolwire.runtime.model import Unknown, Unset, WireModel

Hook: TypeAlias = Callable[[Any], Any]

KIND_NAMES: dict[type, str] = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "a boolean",
    int: "an integer",
    float: "a number",
    bytes: "bytes",
    NoneType: "null",
}

# A longer key is truncated in an error's path.
_MAX_KEY_SHOWN = 60


class WrongTypeError(DecodeError):
    """A value of the wrong type. Each hook that it passes through adds a step to its path."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.steps: list[str | int] = []
        self.root = ""

    def __str__(self) -> str:
        path = "".join(_step(step) for step in reversed(self.steps))
        return f"{self.root or 'JSON'} at ${path}: {self.args[0]}"


def wrong_type(expected: str, value: object) -> WrongTypeError:
    """The error for `value`. It names the JSON type only, since the value may be a secret."""
    if isinstance(value, Unset):
        return WrongTypeError("this required field is missing")
    kind = float if isinstance(value, float) else type(value)
    found = KIND_NAMES.get(kind, f"a Python {type(value).__name__}")
    return WrongTypeError(f"expected {expected}, got {found}")


def _step(step: object) -> str:
    if (
        isinstance(step, str)
        and len(step) <= _MAX_KEY_SHOWN
        and re.fullmatch(r"\w+", step, re.ASCII)
    ):
        return f".{step}"
    return f"[{step[:_MAX_KEY_SHOWN] if isinstance(step, str) else step!a}]"


class ModelField:
    """A field of a model. Its annotation is evaluated only when needed."""

    def __init__(self, name: str, key: str, default: Any, annotation: Any, module: str) -> None:
        self.name = name
        self.key = key
        self.default = default
        self.annotation = annotation
        self.module = module

    @property
    def required(self) -> bool:
        """Whether the schema requires it. A required discriminator still has a default."""
        return not isinstance(self.default, Unset)

    @cached_property
    def members(self) -> tuple[Any, ...]:
        """The types that it may hold."""
        return _members_of(self.annotation, self.module)

    @cached_property
    def takes_any_dict(self) -> bool:
        """Whether a dict in this field is free-form JSON, as opposed to a model or models."""
        return dict in plain_kinds(self.members)

    @cached_property
    def tags(self) -> frozenset[Any]:
        """Its allowed values if they are all literals, as for a discriminator; else empty."""
        if isinstance(self.annotation, str) and not self.annotation.startswith("Literal["):
            return frozenset()
        closed = all(get_origin(m) is Literal or m in (NoneType, Unset) for m in self.members)
        return literals(self.members) if closed else frozenset()


@cache
def fields(cls: Any) -> tuple[ModelField, ...]:
    """The declared fields of a model."""
    declared = dict(cls.__declared__)
    if "__declared__" not in vars(cls):  # A subclass that was not made by `model`.
        for a in attrs.fields(cls):
            declared.setdefault(a.name, (a.name, a.default, a.type, cls.__module__))
    return tuple([ModelField(name, *rest) for name, rest in declared.items() if name != "extra"])


@cache
def _members_of(annotation: Any, module: str) -> tuple[Any, ...]:
    """Cached, since most fields share a few annotations and each costs a compilation."""
    return members(_evaluate(annotation, module))


def _evaluate(annotation: Any, module: str) -> Any:
    if isinstance(annotation, str):
        return eval(annotation, vars(sys.modules[module]))
    return annotation


def members(hint: Any) -> tuple[Any, ...]:
    """The alternatives of a type, with nested unions and aliases flattened."""
    if isinstance(hint, TypeAliasType):
        return members(_evaluate(hint.__value__, hint.__module__ or ""))
    if get_origin(hint) in (Union, UnionType):
        return tuple(dict.fromkeys(m for arg in get_args(hint) for m in members(arg)))
    return (NoneType if hint is None else hint,)


def literals(hints: tuple[Any, ...]) -> frozenset[Any]:
    """Every literal value among `hints`."""
    return frozenset(v for hint in hints if get_origin(hint) is Literal for v in get_args(hint))


def is_model(hint: Any) -> bool:
    """Whether `hint` is a generated class."""
    return isinstance(hint, type) and issubclass(hint, WireModel)


def is_free_form(hint: Any) -> bool:
    """Whether `hint` is a list or a dict of anything."""
    return (get_origin(hint) or hint) in (list, dict) and get_args(hint)[-1:] in ((), (Any,))


def kinds(hint: Any) -> tuple[type, ...]:
    """The Python classes of the JSON values that `hint` accepts. It must not be a union."""
    origin = get_origin(hint) or hint
    if origin is Literal:
        return tuple(dict.fromkeys(type(value) for value in get_args(hint)))
    if origin is float:
        return (float, int)
    if hint in get_args(FileInput):
        return (bytes,)
    if origin in FORMATS:
        return (str,)
    if origin is Any:
        return tuple(KIND_NAMES)
    if origin is Unknown or is_model(origin):
        return (dict,)
    if origin in KIND_NAMES or origin is Unset:
        return (origin,)
    raise TypeError(f"{hint!r} is not a generated model or a JSON type.")


def plain_kinds(hints: tuple[Any, ...]) -> tuple[type, ...]:
    """The classes of JSON values that are valid for `hints` as they are, with no conversion."""
    converted = {
        kind
        for hint in hints
        for kind in kinds(hint)
        if kind in (list, dict) and hint is not Any and not is_free_form(hint)
    }
    unformatted = (hint for hint in hints if hint not in FORMATS)
    found = (kind for hint in unformatted for kind in kinds(hint))
    return tuple(dict.fromkeys(kind for kind in found if kind not in converted))
