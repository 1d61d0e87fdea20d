"""An exchange with a provider other than a chat call, described with no I/O."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from attrs import field, frozen

from toolwire.runtime import WireModel

T = TypeVar("T", covariant=True)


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
