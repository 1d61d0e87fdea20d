"""Postpones the work of attrs on a generated model until the model is first used.

attrs compiles methods for each class, which takes about 0.7 ms. A generated client can have
thousands of models, of which a program uses a few.

So `defer` makes the slotted class at once, with a placeholder for each member that attrs
generates. The first access to a placeholder runs attrs on a copy of the class body, and replaces
the placeholder with the result. This is sound only for a class that has no methods of its own
(`super()` is tied to one class) and whose fields have no converters or validators.
"""

from collections.abc import Callable, Collection
from functools import cache
from threading import RLock
from types import FunctionType
from typing import Any

# What attrs derives from the fields. The rest of what it adds is the same for every model.
_GENERATED = ("__attrs_attrs__", "__init__", "__eq__", "__getstate__", "__setstate__")

_building = RLock()


def defer(cls: type, field_names: Collection[str], decorate: Callable[[type], type]) -> type:
    """A class that acts as `decorate(cls)`, which is called at first use.

    The base of `cls` must have been made by the same attrs decorator.
    """
    name, bases = cls.__name__, cls.__bases__
    body = {k: v for k, v in vars(cls).items() if k not in ("__dict__", "__weakref__")}
    body["__qualname__"] = cls.__qualname__

    @cache
    def build() -> type:
        return decorate(type(name, bases, body))

    namespace = {key: value for key, value in body.items() if key not in field_names}
    namespace |= {member: _Placeholder(build) for member in _GENERATED}
    namespace["__slots__"] = tuple(field_names)
    # `attrs.inspect` reads the decorator's options straight from the class's `__dict__`.
    namespace["__attrs_props__"] = vars(bases[0])["__attrs_props__"]
    return type(name, bases, namespace)


class _Placeholder:
    """A descriptor that, at first access, replaces itself with the member that attrs generates."""

    def __init__(self, build: Callable[[], type]) -> None:
        self._build = build

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner, self._name = owner, name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        with _building:
            member = getattr(self._build(), self._name)
        # The key exists already, so this cannot upset a thread that iterates over the class.
        setattr(self._owner, self._name, member)
        return member.__get__(instance, owner) if type(member) is FunctionType else member
