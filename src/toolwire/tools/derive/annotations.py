"""Evaluation of postponed and generic annotations."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar, get_origin

from typing_extensions import get_type_hints


class Unsupported(Exception):
    """A type has no JSON Schema. The code that catches this adds where the type was used."""


class _Undefined(type):
    """Stands in for an undefined name, also in `name.Attribute` and `name[argument]`."""

    def __getattr__(cls, name: str) -> "_Undefined":
        if name.startswith("_"):  # `typing` probes for its own attributes.
            raise AttributeError(name)
        return _Undefined(name, (), {})

    def __getitem__(cls, arguments: object) -> "_Undefined":
        return cls


def evaluate(annotation: object, owner: Any, *, lenient: bool = False) -> Any:
    """Evaluate an annotation's strings in the scope of `owner`, a function or a type alias.

    With `lenient`, an undefined name becomes an empty class of that name.
    """
    holder = SimpleNamespace(__annotations__={"it": annotation})
    module = sys.modules.get(getattr(owner, "__module__", ""))
    names = getattr(owner, "__globals__", None) or getattr(module, "__dict__", {})
    hints = _resolve_names(lambda found: get_type_hints(holder, names, found, True), owner, lenient)
    return hints["it"]


def source_of(function: Callable[..., Any]) -> Any:
    """The function or class that holds a callable's name, docstring and annotations."""
    source = inspect.unwrap(function)
    if isinstance(source, partial):
        return source_of(source.func)
    if inspect.isroutine(source) or isinstance(source, type):
        return source
    return type(source)


def stands_for(annotation: object, cls: type) -> bool:
    """Whether a lenient evaluation met the name of `cls`, and found it undefined."""
    return isinstance(annotation, _Undefined) and annotation.__name__ == cls.__name__


def class_hints(cls: type) -> dict[str, Any]:
    """The evaluated annotations of a class and its bases."""
    return _resolve_names(lambda found: get_type_hints(cls, None, found, True), cls)


def bindings(annotation: Any) -> dict[Any, Any]:
    """What each type variable stands for in `Box[int]`, or in a class that inherits from it."""
    origin = get_origin(annotation) or annotation
    given = getattr(annotation, "__args__", ())
    bound = dict(zip(getattr(origin, "__parameters__", ()), given, strict=False))
    for base in getattr(origin, "__orig_bases__", ()):
        inherited = {name: substitute(hint, bound) for name, hint in bindings(base).items()}
        bound = inherited | bound
    return bound


def substitute(annotation: Any, bound: Mapping[Any, Any]) -> Any:
    """The annotation with its type variables filled in."""
    if isinstance(annotation, TypeVar):
        return bound.get(annotation, annotation)
    if bound and get_origin(annotation) and (free := getattr(annotation, "__parameters__", ())):
        return annotation[tuple(bound.get(variable, variable) for variable in free)]
    return annotation


def _resolve_names(
    hints: Callable[[dict[str, Any]], dict[str, Any]], owner: Any, lenient: bool = False
) -> dict[str, Any]:
    """Call `hints`, retrying with each undefined name that can be found in a local scope."""
    found = {variable.__name__: variable for variable in getattr(owner, "__type_params__", ())}
    if isinstance(owner, type):
        found[owner.__name__] = owner
    while True:
        try:
            return hints(found)
        except NameError as error:
            name = error.name or ""
            value = _find_local(name, owner)
            if value is None and lenient:
                value = _Undefined(name, (), {})
            if name in found or value is None:
                raise Unsupported(
                    f"{error}. Define or import it at run time, before the tool is made"
                ) from None
            found[name] = value
        except (AttributeError, SyntaxError, TypeError) as error:
            raise Unsupported(f"its annotation cannot be evaluated ({error})") from None


def _find_local(name: str, owner: Any) -> Any:
    """A name from a class body, or from the running function in which `owner` was defined."""
    if isinstance(owner, type) and hasattr(owner, name):
        return getattr(owner, name)
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == owner.__module__ and name in frame.f_locals:
            return frame.f_locals[name]
    return None
