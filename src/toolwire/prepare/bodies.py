"""Turns a request's wire model into JSON, reusing what the step before it has written.

A body is mostly lists of models: the conversation and the tools. Each of their items is written
once, and its bytes are kept. The rest of the body is small, and is written each time.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from toolwire.core import reuse
from toolwire.errors import RequestError
from toolwire.runtime import UNSET, Unknown, WireModel, jsonio, unstructure
from toolwire.runtime.codec.fields import fields
from toolwire.runtime.jsonio import JsonObject


class _WrittenList(list[Any]):
    """JSON data, with the text of each item."""

    texts: list[bytes]


class _Writer:
    """The `Work` of writing a list of models."""

    def __init__(self) -> None:
        self._data: list[Any] = []
        self._texts: list[bytes] = []

    def add(self, items: Sequence[WireModel | Unknown]) -> None:
        self._data += unstructure(items)
        with suppress(RequestError):  # `to_bytes` raises it, with the place in the whole body.
            self._texts += map(jsonio.dumps, self._data[len(self._texts) :])

    def rewind(self, length: int) -> bool:
        del self._data[length:], self._texts[length:]
        return True

    def result(self) -> list[Any]:
        if len(self._texts) < len(self._data):
            return self._data.copy()
        written = _WrittenList(self._data)
        written.texts = self._texts.copy()
        return written


def to_data(body: WireModel, path: tuple[str, ...] = ()) -> JsonObject:
    """`unstructure(body)`, with lists that know their text. It takes `body` apart."""
    if not reuse.is_on():
        return dict(unstructure(body))
    nested: JsonObject = {}
    model: Any = type(body)
    for field in fields(model):
        if (value := getattr(body, field.name)) is UNSET:
            continue
        if isinstance(value, WireModel):
            nested[field.key] = to_data(value, (*path, field.key))
        elif type(value) is list and value and isinstance(value[0], WireModel | Unknown):
            nested[field.key] = reuse.continued((*path, field.key), _Writer, value, None).result()
        else:
            continue
        setattr(body, field.name, None)  # This keeps the key's place.
    data: JsonObject = unstructure(body)
    return data | nested


def to_bytes(data: JsonObject) -> bytes:
    """`jsonio.dumps(data)`, copying the text of the lists that `to_data` has written."""
    return b"".join(_pieces(data))


def _pieces(data: JsonObject) -> list[bytes]:
    pieces = []
    for key, value in data.items():
        pieces.append(b",")
        if type(value) is _WrittenList:
            commas = [b","] * (2 * len(value) - 1)
            commas[::2] = value.texts
            pieces += [jsonio.dumps(key), b":[", *commas, b"]"]
        elif type(value) is dict and _WrittenList in map(type, value.values()):
            pieces += [jsonio.dumps(key), b":", *_pieces(value)]
        else:
            pieces.append(jsonio.dumps({key: value})[1:-1])
    return [b"{", *pieces[1:], b"}"]
