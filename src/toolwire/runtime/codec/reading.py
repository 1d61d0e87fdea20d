"""Reads parsed JSON into generated models, checking types and keeping unknown fields.

A cattrs converter finds and caches the hook for each type, and the factories here build the hooks
at first use. They replace cattrs' stock hooks, which coerce (`None` to `"None"`, `1.9` to `1`)
and drop unknown fields.

A value is called plain when it can be used just as it was parsed, such as a string in a `str`
field. Plain values are checked inline, and only the others cost a call to a hook.
"""

from collections.abc import Callable
from functools import cache
from types import NoneType
from typing import Any, TypeVar, cast, get_args, get_origin

import attrs
import cattrs
from typing_extensions import TypeForm

from toolwire.errors import LimitError
from toolwire.runtime.codec.fields import (
    Hook,
    ModelField,
    WrongTypeError,
    fields,
    is_free_form,
    is_model,
    members,
    plain_kinds,
    wrong_type,
)
from toolwire.runtime.codec.formats import FORMATS
from toolwire.runtime.codec.variants import union_hook
from toolwire.runtime.model import UNSET, Unset

T = TypeVar("T")


def structure(data: Any, hint: TypeForm[T], /) -> T:
    """Read parsed JSON as a model, a union of models, or a list or dict of them.

    Raises `DecodeError`, with the JSON path, for a value of the wrong type.
    """
    try:
        return structurer(hint)(data)
    except RecursionError:
        raise LimitError("JSON is nested too deeply to be read.") from None


def structurer(hint: TypeForm[T], /, *, lenient: bool = False) -> Callable[[Any], T]:
    """The function behind `structure(data, hint)`, for hot paths.

    `lenient` admits null in the lists and dicts of `hint`; a model has its own setting.
    """
    return cast("Hook", _converter(lenient).get_structure_hook(hint))


@cache
def _converter(lenient: bool) -> cattrs.BaseConverter:
    converter = cattrs.BaseConverter()

    def factory(hint: Any) -> Any:
        return _reader(hint, lenient)

    # cattrs' own hooks for these classes take priority over any factory, so replace them too.
    for scalar in (str, int, float, bytes, bool, *FORMATS):
        converter.register_structure_hook(scalar, factory(scalar))
    converter.register_structure_hook_factory(lambda _: True, factory)
    return converter


def _reader(hint: Any, lenient: bool) -> Hook:
    if is_model(hint):
        return _model_reader(hint)
    if get_origin(hint) is list and not is_free_form(hint):
        return _list_reader(members(get_args(hint)[0]), lenient)
    if get_origin(hint) is dict and not is_free_form(hint):
        return _dict_reader(members(get_args(hint)[1]), lenient)
    return _union_reader(members(hint), lenient)


def _union_reader(hints: tuple[Any, ...], lenient: bool) -> Hook:
    return union_hook(hints, lambda hint: structurer(hint, lenient=lenient))


def _nested_hook(hints: tuple[Any, ...], lenient: bool) -> Hook:
    """The hook for a field or an item. Its container has already accepted the plain values."""
    rest = [hint for hint in hints if hint not in (NoneType, Unset)]
    return structurer(rest[0], lenient=lenient) if len(rest) == 1 else _union_reader(hints, lenient)


def _list_reader(hints: tuple[Any, ...], lenient: bool) -> Hook:
    plain = plain_kinds((*hints, NoneType) if lenient else hints)
    hook: Hook | None = None

    def read_list(data: Any, _: Any = None) -> list[Any]:
        nonlocal hook
        if not isinstance(data, list):
            raise wrong_type("an array", data)
        items: list[Any] = []
        if data:
            hook = hook or _nested_hook(hints, lenient)
            try:
                for item in data:
                    items.append(item if type(item) in plain else hook(item))
            except WrongTypeError as error:
                error.steps.append(len(items))
                error.root = ""
                raise
        return items

    return read_list


def _dict_reader(hints: tuple[Any, ...], lenient: bool) -> Hook:
    plain = plain_kinds((*hints, NoneType) if lenient else hints)
    hook: Hook | None = None

    def read_dict(data: Any, _: Any = None) -> dict[str, Any]:
        nonlocal hook
        if not isinstance(data, dict):
            raise wrong_type("an object", data)
        hook = hook or _nested_hook(hints, lenient)
        items = {}
        for key, item in data.items():
            try:
                items[key] = item if type(item) in plain else hook(item)
            except WrongTypeError as error:
                error.steps.append(key)
                error.root = ""
                raise
        return items

    return read_dict


# The source of a model's hook. It is kept short, since compiling it adds to start-up time.
_READ_MODEL = """\
def read(data, _=None):
    if type(data) is not dict and not isinstance(data, dict):
        raise add_to_path(wrong_type("an object", data))
    self = new(cls)
    extra = data.copy()
    try:
{fields}
    except WrongTypeError as error:
        raise add_to_path(error, key)
    self.extra = extra or {{}}
    return self
"""
_READ_FIELD = """\
        self.{name} = value = extra.pop({key!r}, {default})
        if {needs_work}: self.{name} = {empty_list}hooks[key := {key!r}](value)
"""


class _FieldHooks(dict[str, Hook]):
    """A model's hooks by JSON key, each built when a value first needs it."""

    def __init__(self, cls: Any) -> None:
        self._cls = cls

    def __missing__(self, key: str) -> Hook:
        field = next(field for field in fields(self._cls) if field.key == key)
        hook = self[key] = _nested_hook(field.members, self._cls.__lenient__)
        return hook


@cache
def _model_reader(cls: Any) -> Hook:
    """Compile the hook for a model. It fills the slots directly, without calling `__init__`."""

    def add_to_path(error: WrongTypeError, *key: str) -> WrongTypeError:
        error.steps += key
        error.root = cls.__name__
        return error

    scope: dict[str, Any] = {"cls": cls, "new": object.__new__, "hooks": _FieldHooks(cls)}
    scope |= {
        "UNSET": UNSET,
        "WrongTypeError": WrongTypeError,
        "wrong_type": wrong_type,
        "add_to_path": add_to_path,
    }
    scope["defaults"] = {field.key: field.default for field in fields(cls)}
    lines = [_field_source(field, cls.__lenient__) for field in fields(cls)]
    source = _READ_MODEL.format(fields="".join(lines) or "        pass")
    exec(compile(source, f"<toolwire: read {cls.__name__}>", "exec"), scope)
    return cast("Hook", scope["read"])


def _field_source(field: ModelField, lenient: bool) -> str:
    """The lines that read one field, and call its hook unless the value is plain."""
    plain = plain_kinds((*field.members, NoneType, Unset) if lenient else field.members)
    tests = [f"type(value) is not {k.__name__}" for k in plain if k not in (NoneType, Unset)]
    if NoneType in plain:
        tests.insert(1, "value is not None")
    if Unset in plain:
        tests.insert(0, "value is not UNSET")
    holds_list = any(get_origin(member) is list for member in field.members)
    has_default = field.required and field.default is not attrs.NOTHING and not lenient
    return _READ_FIELD.format(
        key=field.key,
        name=field.name,
        default=f"defaults[{field.key!r}]" if has_default else "UNSET",
        empty_list="[] if value == [] else " if holds_list else "",
        needs_work=" and ".join(tests) or "True",
    )
