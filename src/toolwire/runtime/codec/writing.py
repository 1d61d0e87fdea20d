"""Writes generated models as JSON-ready data.

`cattrs.gen` generates each model's hook. Every field is given `omit_if_default` with `UNSET` as
the default, so a field such as `strict` is left out when it is unset, and written when it is
`False` or `None`.

Values are dispatched on their actual class, not on their annotation, so that a dict can be passed
where a model is declared. Only a `Decimal` needs the annotation, since it may be declared as a
number or a string. Meeting one sends the writer back to the nearest value whose type is known.
"""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

import attrs
import cattrs
from cattrs.gen import make_dict_unstructure_fn_from_attrs, override

from toolwire.errors import RequestError
from toolwire.runtime.codec.fields import Hook, ModelField, fields, is_model, members
from toolwire.runtime.codec.formats import FORMATS
from toolwire.runtime.digits import Number
from toolwire.runtime.model import UNSET, Unknown, Unset, WireModel

_SCALARS = frozenset({str, int, float, bool, NoneType})

_converter = cattrs.BaseConverter()


class _DecimalFoundError(Exception):
    """The value has a `Decimal`, which cannot be written without its declared type."""


def unstructure(value: Any, /) -> Any:
    """Turn models, wherever they are in `value`, into JSON-ready data without `UNSET` fields."""
    return unstructure_as(value, ())


def unstructure_as(value: Any, hints: Iterable[Any]) -> Any:
    """`unstructure`, for a value that is declared as one of `hints`."""
    if value is UNSET:
        raise RequestError("UNSET means an absent field, and cannot be written as JSON.")
    try:
        try:
            return _writers[type(value)](value)
        except _DecimalFoundError:
            return unstructure(_without_decimals(value, hints))
    except RecursionError:
        raise RequestError("Cannot be written as JSON: circular or nested too deeply.") from None


def _model_writer(cls: Any) -> Hook:
    attributes = attrs.fields_dict(cls)
    write_fields = make_dict_unstructure_fn_from_attrs(
        [
            _omitted_if_unset(attributes[field.name], field, cls.__lenient__)
            for field in fields(cls)
        ],
        cls,
        _converter,
        _cattrs_use_linecache=False,
        _cattrs_include_init_false=True,
    )

    def write_model(value: WireModel) -> dict[str, Any]:
        data = write_fields(value)
        if value.extra:
            for key, item in unstructure(value.extra).items():
                data.setdefault(key, item)
        return data

    return write_model


def _omitted_if_unset(attribute: Any, field: ModelField, lenient: bool) -> Any:
    """`attribute`, with the instructions for cattrs.

    Its real default is replaced: a tag's default must be written, and a required field of a
    lenient model may be `UNSET`. The override goes in the type, since as a keyword argument it
    would clash with cattrs' own parameters for a field named `converter` or `attrs`.
    """
    hook = _field_writer(field, lenient)
    rule = override(omit_if_default=True, rename=field.key, unstruct_hook=hook)
    return attribute.evolve(default=UNSET, converter=None, type=Annotated[Any, rule])


def _field_writer(field: ModelField, lenient: bool) -> Hook:
    def write_field(value: Any) -> Any:
        cls = type(value)
        # The SDK's free-form dicts, such as JSON Schemas, are JSON already and are not walked.
        # Those in a generated client's models may hold dates, decimals and other models.
        if cls in _SCALARS or (not lenient and isinstance(value, dict) and field.takes_any_dict):
            return value
        try:
            return _writers[cls](value)
        except _DecimalFoundError:
            return unstructure(_without_decimals(value, field.members))

    return write_field


def _without_decimals(value: Any, hints: Iterable[Any]) -> Any:
    """`value` with each `Decimal` as a number where one is declared, and otherwise as a string."""
    declared = [member for hint in hints for member in members(hint)]
    if isinstance(value, Decimal):
        is_number = float in declared or (int in declared and str not in declared)
        text = FORMATS[Decimal].write(value)
        return Number(text) if is_number and value.is_finite() else text
    if isinstance(value, list | tuple):
        items = [get_args(hint)[0] for hint in declared if get_origin(hint) is list]
        return [_without_decimals(item, items) for item in value]
    if isinstance(value, Mapping):
        items = [get_args(hint)[1] for hint in declared if get_origin(hint) is dict]
        known = [field for hint in declared if is_model(hint) for field in fields(hint)]
        return {
            key: _without_decimals(
                item, [*items, *(hint for f in known if f.key == key for hint in f.members)]
            )
            for key, item in value.items()
        }
    return value


class _Writers(dict[type, Hook]):
    """The hook for each class of value, built at first use."""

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
        elif issubclass(cls, Decimal):
            hook = _find_decimal
        elif formats := [known for base, known in FORMATS.items() if issubclass(cls, base)]:
            hook = formats[0].write
        else:
            hook = unstructure if cls is Unset else _write_unchanged
        self[cls] = hook
        return hook


_writers = _Writers()


def _write_unchanged(value: Any) -> Any:
    return value


def _find_decimal(value: Decimal) -> Any:
    raise _DecimalFoundError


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
