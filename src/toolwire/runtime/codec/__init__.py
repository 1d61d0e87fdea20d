"""Parsed JSON to generated models and back.

cattrs finds the hook for a type, and the factories here build it at first use. They replace its
stock hooks, which coerce (`None` to `"None"`, `1.9` to `1`) and drop unknown fields.
"""

from collections.abc import Callable, Mapping
from functools import cache
from types import NoneType
from typing import Any, TypeVar, cast, get_args, get_origin

import attrs
import cattrs
from typing_extensions import TypeForm

from toolwire.errors import LimitError, RequestError
from toolwire.runtime.codec.fields import (
    Hook,
    Mismatch,
    ModelField,
    fields,
    is_free_form,
    is_model,
    members,
    mismatch,
    plain_kinds,
)
from toolwire.runtime.codec.variants import union_hook
from toolwire.runtime.model import UNSET, Unknown, Unset, WireModel

T = TypeVar("T")

_SCALARS = frozenset({str, int, float, bool, NoneType})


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


def unstructure(value: Any, /) -> Any:
    """Turn models, wherever they are in `value`, into JSON-ready data without `UNSET` fields."""
    if value is UNSET:
        raise RequestError("UNSET means an absent field, and cannot be written as JSON.")
    try:
        return _writers[type(value)](value)
    except RecursionError:
        raise RequestError("Cannot be written as JSON: circular or nested too deeply.") from None


@cache
def _converter(lenient: bool) -> cattrs.BaseConverter:
    converter = cattrs.BaseConverter()

    def factory(hint: Any) -> Any:
        return _reader(hint, lenient)

    # Classes as well as predicates, since cattrs has its own hooks for these and prefers them.
    for scalar in (str, int, float, bytes, bool):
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
    return _any_of(members(hint), lenient)


def _any_of(hints: tuple[Any, ...], lenient: bool) -> Hook:
    return union_hook(hints, lambda hint: structurer(hint, lenient=lenient))


def _part(hints: tuple[Any, ...], lenient: bool) -> Hook:
    """The hook for a value inside another, which has dealt with the plain kinds already."""
    rest = [hint for hint in hints if hint not in (NoneType, Unset)]
    return structurer(rest[0], lenient=lenient) if len(rest) == 1 else _any_of(hints, lenient)


def _list_reader(hints: tuple[Any, ...], lenient: bool) -> Hook:
    plain = plain_kinds((*hints, NoneType) if lenient else hints)
    hook: Hook | None = None

    def read_list(data: Any, _: Any = None) -> list[Any]:
        nonlocal hook
        if not isinstance(data, list):
            raise mismatch("an array", data)
        items: list[Any] = []
        if data:
            hook = hook or _part(hints, lenient)
            try:
                for item in data:
                    items.append(item if type(item) in plain else hook(item))
            except Mismatch as error:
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
            raise mismatch("an object", data)
        hook = hook or _part(hints, lenient)
        items = {}
        for key, item in data.items():
            try:
                items[key] = item if type(item) in plain else hook(item)
            except Mismatch as error:
                error.steps.append(key)
                error.root = ""
                raise
        return items

    return read_dict


# A field's lines are compiled for every model in use, so their length counts at start-up.
_READ_MODEL = """\
def read(data, _=None):
    if type(data) is not dict and not isinstance(data, dict):
        raise located(mismatch("an object", data))
    self = new(cls)
    extra = data.copy()
    try:
{fields}
    except Mismatch as error:
        raise located(error, key)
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
        hook = self[key] = _part(field.members, self._cls.__lenient__)
        return hook


@cache
def _model_reader(cls: Any) -> Hook:
    """Compile a function with two lines for each field, and no call for a plain value."""

    def located(error: Mismatch, *key: str) -> Mismatch:
        error.steps += key
        error.root = cls.__name__
        return error

    scope: dict[str, Any] = {"cls": cls, "new": object.__new__, "hooks": _FieldHooks(cls)}
    scope |= {"UNSET": UNSET, "Mismatch": Mismatch, "mismatch": mismatch, "located": located}
    scope["defaults"] = {field.key: field.default for field in fields(cls)}
    lines = [_field_source(field, cls.__lenient__) for field in fields(cls)]
    return _compile(_READ_MODEL.format(fields="".join(lines) or "        pass"), scope, "read")


def _field_source(field: ModelField, lenient: bool) -> str:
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


def _compile(source: str, scope: dict[str, Any], name: str) -> Hook:
    exec(compile(source, f"<toolwire: {name} {scope['cls'].__name__}>", "exec"), scope)
    return cast("Hook", scope[name])


class _Writers(dict[type, Hook]):
    """The hook for each class of value, so that a dict may stand where a model is declared."""

    def __missing__(self, cls: type) -> Hook:
        hook: Hook
        if issubclass(cls, WireModel):
            hook = _model_writer(cls)
        elif issubclass(cls, Unknown):
            hook = _write_unknown
        elif issubclass(cls, Mapping):
            hook = _write_dict
        elif issubclass(cls, list | tuple):
            hook = _write_list
        else:
            hook = unstructure if cls is Unset else _write_as_it_is
        self[cls] = hook
        return hook


_writers = _Writers()


def _write_as_it_is(value: Any) -> Any:
    return value


def _write_unknown(value: Unknown) -> dict[str, Any]:
    return value.data


def _write_list(items: list[Any]) -> list[Any]:
    return [item if type(item) in _SCALARS else _writers[type(item)](item) for item in items]


def _write_dict(items: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: item if type(item) in _SCALARS else _writers[type(item)](item)
        for key, item in items.items()
        if item is not UNSET
    }


_WRITE_MODEL = """\
def write(self):
    data = {{}}
{fields}
    if self.extra:
        for key, value in write_dict(self.extra).items():
            data.setdefault(key, value)
    return data
"""
_WRITE_FIELD = """\
    if (value := self.{name}) is not UNSET:
        data[{key!r}] = value if type(value) is str else writers_{index}[type(value)](value)
"""


class _FieldWriters(dict[type, Hook]):
    """`_writers` for one field. A free-form dict is JSON already, and is not walked."""

    def __init__(self, field: ModelField) -> None:
        self._field = field

    def __missing__(self, cls: type) -> Hook:
        free_form = cls is dict and dict in plain_kinds(self._field.members)
        hook = self[cls] = _write_as_it_is if free_form else _writers[cls]
        return hook


def _model_writer(cls: Any) -> Hook:
    scope: dict[str, Any] = {"cls": cls, "UNSET": UNSET, "write_dict": _write_dict}
    lines = []
    for index, field in enumerate(fields(cls)):
        scope[f"writers_{index}"] = _FieldWriters(field)
        lines.append(_WRITE_FIELD.format(name=field.name, key=field.key, index=index))
    return _compile(_WRITE_MODEL.format(fields="".join(lines)), scope, "write")
