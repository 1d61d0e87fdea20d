"""An exchange with a provider other than a chat call, described with no I/O."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeAlias, TypeVar

from attrs import field, frozen

from toolwire.core.response import Response
from toolwire.runtime import WireModel
from toolwire.runtime.codec.fields import fields
from toolwire.runtime.jsonio import JsonObject

T = TypeVar("T", covariant=True)
ModelT = TypeVar("ModelT", bound=WireModel)


@frozen
class Operation(Generic[T]):
    """What to send, and how to read the one JSON body that comes back.

    Attributes:
        path: Percent-encoded. It follows the provider's base URL and the route's prefix.
        parse: Takes the reply's JSON and its headers. Error replies never reach it.
    """

    path: str
    body: WireModel | None = field(repr=False)
    parse: Callable[[Any, Mapping[str, str]], T] = field(repr=False)
    method: str = field(default="POST", kw_only=True)
    headers: Mapping[str, str] = field(factory=dict, kw_only=True, repr=False)
    query: Mapping[str, str] = field(factory=dict, kw_only=True, repr=False)


ReadReply: TypeAlias = Callable[[Any, Mapping[str, str]], Response[Any]]
"""The parser of an operation whose reply has the form of a chat call's."""


def narrowed(body: JsonObject, source: type[WireModel], to: type[ModelT]) -> ModelT:
    """A finished `source` body, without the fields that `to` lacks.

    Fields that neither declares stay, since they are the caller's own `extra_body`.
    """
    lacking = _keys(source) - _keys(to)
    return to(extra={key: value for key, value in body.items() if key not in lacking})


def _keys(model: Any) -> set[str]:
    return {field.key for field in fields(model)}
