"""attrs' `define` and `frozen`, with the methods written when they are first used.

attrs compiles source for every class, at half a millisecond each. A program uses few of the
classes that it imports, and compares or prints fewer, so most of that work is never needed.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

__all__ = ["annotated_fields", "define", "frozen"]

_STRUCTURE = (
    "__init__",
    "__attrs_attrs__",
    "__attrs_props__",
    "__match_args__",
    "__getstate__",
    "__setstate__",
)


def annotated_fields(cls: type) -> dict[str, Any]:
    """The annotations of the fields that `cls` itself declares."""
    return {name: hint for name, hint in cls.__annotations__.items() if not _is_class_var(hint)}


def _is_class_var(hint: object) -> bool:
    if isinstance(hint, str):
        return hint.startswith(("ClassVar", "typing.ClassVar"))
    return getattr(hint, "__origin__", hint) is ClassVar


@cache
def _by_attrs(written: type, frozen: bool, kw_only: bool, eq: bool, repr: bool) -> type:
    return attrs.define(
        written, auto_attribs=True, frozen=frozen, kw_only=kw_only, eq=eq, repr=repr
    )


class _Pending:
    """Stands where attrs would have put something, and at first use swaps itself for that."""

    def __init__(self, build: Callable[[], type]) -> None:
        self._build = build

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        # Threads that race here do the same work twice, and none sees half of it.
        value = getattr(self._build(), self._name)
        setattr(self._owner, self._name, value)
        return value.__get__(instance, owner) if type(value) is FunctionType else value


def _defer(
    written: type | None = None,
    /,
    *,
    frozen: bool,
    kw_only: bool = False,
    eq: bool = True,
    repr: bool = True,
) -> Any:
    """A slotted class that takes its methods from what attrs would make of `written`.

    `written` is another class, so methods must not use a bare `super()`. Converters and
    validators run in `__init__`, and not on assignment.
    """
    if written is None:
        return partial(_defer, frozen=frozen, kw_only=kw_only, eq=eq, repr=repr)
    bare = partial(_by_attrs, written, frozen, kw_only, eq=False, repr=False)
    whole = partial(_by_attrs, written, frozen, kw_only, eq=eq, repr=repr)
    structure = [*_STRUCTURE, *("__setattr__", "__delattr__") * frozen]
    niceties = ["__eq__"] * eq + ["__hash__"] * (eq and frozen) + ["__repr__"] * repr

    slots = list(annotated_fields(written))
    body: dict[str, Any] = {name: _Pending(bare) for name in structure}
    body |= {name: _Pending(whole) for name in niceties}
    body |= vars(written)
    for name in (*slots, "__dict__", "__weakref__"):
        body.pop(name, None)
    if not written.__mro__[1].__weakrefoffset__:
        slots.append("__weakref__")
    if cached_property in map(type, body.values()):
        slots.append("__dict__")
    body |= {"__slots__": slots, "__qualname__": written.__qualname__, "__replace__": attrs.evolve}
    return type(written.__name__, written.__bases__, body)


if TYPE_CHECKING:  # Type checkers know these two by name, converters and `evolve` included.
    from attrs import define, frozen
else:
    define = partial(_defer, frozen=False)
    frozen = partial(_defer, frozen=True)
