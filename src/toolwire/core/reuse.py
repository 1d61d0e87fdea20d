"""Lets each step of a run reuse the work that prepared the step before it.

Goal: a step costs what is new in it, and sends the same bytes as a fresh preparation.

Plan: preparing a request is a series of passes over its messages and tools. A pass is a pure
function of frozen values, so its last result holds as far as its input is unchanged. The functions
here run a pass, and keep its input and result in the run's `Memo`. With no memo, they just run it.

Frozen values can hold dicts, such as a tool's schema, which an application may edit in place. So
values that its code has had in hand go through `watch` before any pass over them.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import compress, count
from operator import is_, is_not
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, TypeVarTuple

from toolwire.runtime import jsonio, unstructure

T = TypeVar("T")
R = TypeVar("R")
Facts = TypeVarTuple("Facts")


class Work(Protocol):
    """The result of a pass over a list, which can go on when the list grows."""

    def add(self, items: Sequence[Any]) -> None:
        """Take the next items."""

    def rewind(self, length: int) -> bool:
        """Undo all but the first `length` items. Returns False if that is not possible."""


WorkT = TypeVar("WorkT", bound=Work)


class _Kept(NamedTuple):
    items: Sequence[Any]
    facts: object
    result: Any


class _Watched(NamedTuple):
    values: Sequence[object] = ()
    dicts: Sequence[object] = ()
    text: bytes = b"[]"


class Memo:
    """What one run keeps between its steps. Whatever a step does not use is dropped after it."""

    def __init__(self) -> None:
        self._previous: dict[Hashable, _Kept] = {}
        self._latest: dict[Hashable, _Kept] = {}
        self._watched: dict[Hashable, _Watched] = {}

    def clear(self) -> None:
        """Forget everything."""
        self._previous, self._latest, self._watched = {}, {}, {}

    def _take(self, key: Hashable, facts: object) -> _Kept | None:
        """Remove an entry, so that a pass which raises half-way leaves nothing behind."""
        kept = self._previous.pop(key, None)
        return kept if kept and kept.facts == facts else None


# Policies are plain functions of a request, so this is how they reach the memo.
_memo: ContextVar[Memo | None] = ContextVar("memo", default=None)


@contextmanager
def using(memo: Memo | None) -> Iterator[None]:
    """Prepare one request with this memo, or with none."""
    token = _memo.set(memo)
    try:
        yield
    finally:
        _memo.reset(token)
        if memo:
            memo._previous, memo._latest = memo._latest, {}


def is_on() -> bool:
    """Whether there is a memo. If not, bookkeeping for a later step would be wasted."""
    return _memo.get() is not None


def once(key: Hashable, compute: Callable[[], R], facts: object) -> R:
    """`compute()`, or its last result if `facts`, which are all that it depends on, are equal."""
    if (memo := _memo.get()) is None:
        return compute()
    memo._latest[key] = kept = memo._take(key, facts) or _Kept((), facts, compute())
    result: R = kept.result
    return result


def continued(
    key: Hashable, begin: Callable[[], WorkT], items: Sequence[Any], facts: object
) -> WorkT:
    """A `Work` that has taken `items`: the last one if it can go on, and else `begin()`."""
    memo, items = _memo.get(), tuple(items)
    kept = memo._take(key, facts) if memo else None
    start = _shared_length(kept.items, items) if kept else 0
    work: WorkT
    if kept and (start == len(kept.items) or kept.result.rewind(start)):
        work = kept.result
    else:
        work, start = begin(), 0
    work.add(items[start:])
    if memo:
        memo._latest[key] = _Kept(items, facts, work)
    return work


def _shared_length(old: Sequence[object], new: Sequence[object]) -> int:
    """How many items at the start are equal. Most are identical, which is quick to tell."""
    if new[: len(old)] == old:
        return len(old)
    not_identical = compress(count(), map(is_not, old, new))
    return next((i for i in not_identical if old[i] != new[i]), min(len(old), len(new)))


class _Mapped(Generic[R]):
    """The `Work` of applying a function to each item."""

    def __init__(self, function: Callable[[Any], R]) -> None:
        self.results: list[R] = []
        self._function = function

    def add(self, items: Sequence[Any]) -> None:
        self.results += map(self._function, items)

    def rewind(self, length: int) -> bool:
        del self.results[length:]
        return True


def each(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item. It is called only from the first item that has changed."""
    return continued(function, lambda: _Mapped(function), items, None).results.copy()


def watch(key: Hashable, values: Sequence[T], mutable: Callable[[T], list[object]]) -> None:
    """Drop the last step's work, unless `values` begin with the same dicts as then, unedited.

    Args:
        mutable: Gives the dicts in one value.
    """
    if (memo := _memo.get()) is None:
        return
    last = memo._watched.get(key, _Watched())
    grown = _begins_with(values, last.values)
    dicts = list(last.dicts) if grown else []
    for value in values[len(last.values) if grown else 0 :]:
        dicts += mutable(value)
    text = jsonio.fingerprint(dicts, unstructure)
    same_dicts = grown or _begins_with(dicts, last.dicts)
    if not (same_dicts and text.startswith(memoryview(last.text)[:-1])):  # All but the last `]`.
        memo._previous = {}
    memo._watched[key] = _Watched(tuple(values), dicts, text)


def _begins_with(values: Sequence[object], start: Sequence[object]) -> bool:
    return len(values) >= len(start) and all(map(is_, values, start))
