"""Lets an immutable value keep what was computed from it.

A message or tool cannot change, so nothing kept here is ever stale, and it is freed with its value.
Only the latest result of each function is kept, which bounds the memory.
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

_ITSELF = object()  # Stands for the value, which would otherwise refer to itself.


def derived(
    value: ValueT, function: Callable[[ValueT, *Arguments], T], *arguments: *Arguments
) -> T:
    """`function(value, *arguments)`, which must be pure. Equal arguments give the same object."""
    if (results := getattr(value, "_derived", None)) is None:
        object.__setattr__(value, "_derived", results := {})
    if (kept := results.get(function)) is None or kept[0] != arguments:
        made = function(value, *arguments)
        kept = results[function] = arguments, _ITSELF if made is value else made
    result: Any = value if kept[1] is _ITSELF else kept[1]
    return result  # type: ignore[no-any-return]
