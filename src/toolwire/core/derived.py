"""Caches what was computed from an immutable value, on that value.

A message or tool cannot change, so the cache is never stale, and it is freed with its value.
Only the latest result of each function is cached, which bounds the memory.
"""

from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple


class Derivable:
    """The base of messages and tools. Its slots are not compared, copied, pickled or stored.

    Attributes:
        _adapted, _encoded: Its form and its JSON for the target that it last went to. These have
            slots of their own, because every request reads them for every message and tool.
        _derived: The results of `derived`, by function.
    """

    __slots__ = ("_adapted", "_derived", "_encoded")
    _derived: dict[object, tuple[object, Any]]
    _adapted: Any
    _encoded: Any


ValueT = TypeVar("ValueT", bound=Derivable)
Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")

_ITSELF = object()  # Cached in place of the value, to avoid a reference cycle.
_NOT_COMPUTED: tuple[object, Any] = None, None


def derived(
    value: ValueT, function: Callable[[ValueT, *Arguments], T], *arguments: *Arguments
) -> T:
    """`function(value, *arguments)`, which must be pure. Equal arguments give the same object."""
    try:
        results = value._derived
    except AttributeError:
        object.__setattr__(value, "_derived", results := {})
    given, result = results.get(function, _NOT_COMPUTED)
    if given != arguments:
        made = function(value, *arguments)
        result = _ITSELF if made is value else made
        results[function] = arguments, result
    return value if result is _ITSELF else result  # type: ignore[return-value]
