"""Read-only dicts and lists, which make a frozen value immutable at every depth.

Because such a value cannot change, whatever is computed from it can be cached and never has to be
invalidated. The containers subclass `dict` and `list`, so they compare and serialise as usual.
Copying or pickling one gives a plain, editable container.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NoReturn, Self, cast

import attrs

_SCALARS: frozenset[type] = frozenset({str, int, float, bool, type(None)})


def _refuse(self: object, *_: object, **__: object) -> NoReturn:
    raise TypeError(
        f"This {'dict' if isinstance(self, dict) else 'list'} is read-only, since it is part of a "
        "message, tool or request. Edit `changed = copy.deepcopy(original)`, and make a new value "
        "from it: `call.with_arguments(changed)`, or `attrs.evolve(tool, schema=changed)`."
    )


class ReadOnlyDict(dict[str, Any]):
    """A dict that refuses edits. Make one with `read_only`, which also covers its contents."""

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())


class ReadOnlyList(list[Any]):
    """A list that refuses edits. Make one with `read_only`, which also covers its contents."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)


def read_only(value: Any) -> Any:
    """A copy of `value` whose dicts and lists refuse edits. What is read-only already is shared."""
    if value is None or type(value) is ReadOnlyDict:
        return value
    if type(value) is dict and _SCALARS.issuperset(map(type, value.values())):
        return ReadOnlyDict(value)
    return _copy(value, ReadOnlyDict, ReadOnlyList, shared=_SCALARS | {ReadOnlyDict, ReadOnlyList})


def editable(value: Any) -> Any:
    """A copy of `value` made of plain dicts and lists. It is faster than `copy.deepcopy`."""
    return _copy(value, dict, list, shared=_SCALARS)


def _copy(value: Any, as_dict: type, as_list: type, shared: frozenset[type]) -> Any:
    """Copy without recursion, since JSON can be nested deeper than Python's stack allows."""
    root = [value]
    unvisited: list[Any] = [root]
    # By id, so that a cycle is copied once. Holding the original stops its id from being reused.
    copies: dict[int, tuple[Any, Any]] = {}
    while unvisited:
        parent = unvisited.pop()
        base: Any = dict if isinstance(parent, dict) else list
        for key, item in parent.items() if base is dict else enumerate(parent):
            if type(item) in shared:
                continue
            if id(item) in copies:
                _, copy = copies[id(item)]
            elif isinstance(item, dict | list | Mapping):
                copy = as_list(item) if isinstance(item, list) else as_dict(item)
                copies[id(item)] = item, copy
                unvisited.append(copy)
            elif type(item) is tuple:
                copy = tuple(_copy(list(item), as_dict, as_list, shared))
            else:
                continue
            base.__setitem__(parent, key, copy)
    return root[0]


class Copyable:
    """The base of the frozen attrs classes that change in every step of a run."""

    __slots__ = ()

    def _with(self, **changes: Any) -> Self:
        """A quick `evolve`, for values that are checked and converted already."""
        cls: Any = type(self)
        changed: Self = _thawer(cls)(self)
        for name, value in changes.items():
            setattr(changed, name, value)
        changed.__class__ = cls  # Frozen again.
        return changed


@cache
def _thawer(cls: type) -> Callable[[Any], Any]:
    """A function that copies an instance into a subclass of `cls` that is not frozen.

    It is compiled, since plain assignments are several times faster than a loop over the fields.
    """
    body = {"__slots__": (), "__setattr__": object.__setattr__, "__delattr__": object.__delattr__}
    scope: dict[str, Any] = {"new": object.__new__, "Thawed": type("Thawed", (cls,), body)}
    lines = [f"copy.{name} = original.{name}" for name in attrs.fields_dict(cls)]
    source = "\n    ".join(["def thaw(original):", "copy = new(Thawed)", *lines, "return copy"])
    exec(compile(source, f"<toolwire: thaw {cls.__name__}>", "exec"), scope)
    return cast("Callable[[Any], Any]", scope["thaw"])


class Immutable:
    """The base of a frozen attrs class with `read_only` fields.

    A copy or an unpickled value is made by the constructor, so its fields are read-only again.
    """

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        cls: Any = type(self)
        return _construct, (
            cls,
            {f.alias: getattr(self, f.name) for f in attrs.fields(cls) if f.init},
        )


def _construct(cls: type, arguments: dict[str, Any]) -> Any:
    return cls(**arguments)
