"""The base class of providers: an endpoint, credentials, and supported protocols."""

import os
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from attrs import field, frozen

from toolwire.core.request import Request
from toolwire.errors import ConfigurationError
from toolwire.protocols.base import WireProtocol
from toolwire.protocols.target import Target
from toolwire.runtime.transport.auth import HeaderAuth, HttpRequest, Secret, public_url
from toolwire.runtime.transport.http import http_url

if TYPE_CHECKING:
    from toolwire.strict import Dialect


def _quirks(quirks: Iterable[Enum]) -> frozenset[Enum]:
    return frozenset(quirks)


@frozen
class Route:
    """How a provider speaks one protocol.

    Attributes:
        quirks: Members of that protocol's `Quirk`.
        strict: False if tools cannot carry the `strict` key there.
        prefix: What comes between the base URL and the protocol's path.
        ignores: Settings that the server accepts but does not enforce: an output schema, or a
            tool chosen by name. These are sent, with a warning.
    """

    protocol: WireProtocol
    quirks: frozenset[Enum] = field(default=(), converter=_quirks)
    strict: bool = field(default=True, kw_only=True)
    prefix: str = field(default="", kw_only=True)
    ignores: tuple[Literal["output", "tool_choice"], ...] = field(default=(), kw_only=True)


@frozen
class Model:
    """One model at one provider, over one protocol."""

    id: str
    provider: "Provider"
    route: Route = field(repr=lambda route: route.protocol.name)

    @property
    def protocol(self) -> WireProtocol:
        """The protocol that requests are written in."""
        return self.route.protocol

    @property
    def dialect(self) -> "Dialect | None":
        """Whose rules strict tools follow; `None` if a tool cannot be marked strict."""
        return self.protocol.dialect if self.route.strict else None

    @property
    def target(self) -> Target:
        """This model as a protocol sees it."""
        return Target(self.provider.name, self.protocol.name, self.id, self.route.quirks)


class Provider:
    """Subclass this with a few lines of data to define a provider.

    Attributes:
        name: Signatures and encrypted reasoning are replayed only under the same name.
        url: The base URL, with its version segment, unless `url_variable` names another.
        key_variables: Where to look for the key, in order, when a request is sent.
        key_header: "authorization" takes a bearer token; any other, the key as it is.
        routes: The protocols that it speaks, the default first.
    """

    name: str
    url: ClassVar[str] = ""
    url_variable: ClassVar[str] = ""
    key_variables: ClassVar[tuple[str, ...]] = ()
    key_header: ClassVar[str] = "authorization"
    key_required: ClassVar[bool] = True
    routes: tuple[Route, ...]

    def __init__(
        self,
        *,
        api_key: Secret | None = None,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """`api_key` may be a function, sync or async, that gives a fresh token for each try."""
        self.base_url = (base_url or self.default_url()).strip()
        if not self.base_url:
            raise self.missing("base_url", *filter(None, [self.url_variable]))
        http_url(self.base_url)
        self._api_key = api_key
        self._headers = dict(headers or {})

    def __repr__(self) -> str:
        return f"{type(self).__name__}(base_url={public_url(self.base_url)!r})"

    def model(self, id: str, protocol: str | None = None) -> Model:
        """A model, over the protocol named or else the provider's default."""
        if not isinstance(id, str) or not id.strip():
            raise ConfigurationError("A model's id must be a string that is not empty.")
        routes = self.routes_for(id)
        for route in routes:
            if protocol in (None, route.protocol.name):
                return Model(id, self, route)
        spoken = ", ".join(route.protocol.name for route in routes)
        raise ConfigurationError(f"{self.name} does not speak {protocol!r}; it speaks {spoken}.")

    def responses(self, id: str) -> Model:
        """A model over OpenAI's Responses protocol."""
        return self.model(id, "responses")

    def chat(self, id: str) -> Model:
        """A model over Chat Completions."""
        return self.model(id, "chat")

    def messages(self, id: str) -> Model:
        """A model over Anthropic's Messages protocol."""
        return self.model(id, "messages")

    # Hooks for subclasses that need more than the class attributes

    def default_url(self) -> str:
        """The base URL when none is given."""
        return os.environ.get(self.url_variable) or self.url

    def routes_for(self, id: str) -> tuple[Route, ...]:
        """The routes to one model, the default first."""
        return self.routes

    def headers(self, model: Model, request: Request[Any]) -> dict[str, str]:
        """Headers for one request, other than credentials."""
        return dict(self._headers)

    def key(self) -> Secret | None:
        """The key that was given, or else the one in the environment."""
        return self._api_key or from_environment(*self.key_variables)

    async def authenticate(self, request: HttpRequest) -> Mapping[str, str]:
        """The authentication headers for one attempt."""
        if key := self.key():
            prefix = "Bearer " if self.key_header.endswith("authorization") else ""
            return await HeaderAuth(key, self.key_header, prefix)(request)
        if self.key_required and self.key_header not in map(str.lower, request.headers):
            raise self.missing("api_key", *self.key_variables)
        return {}

    def missing(self, argument: str, *variables: str) -> ConfigurationError:
        """The error for a setting that was neither passed nor found."""
        advice = f"set {' or '.join(variables)}, or pass" if variables else "pass"
        return ConfigurationError(f"{type(self).__name__} has no {argument}: {advice} {argument}=.")


def from_environment(*variables: str) -> str | None:
    """The value of the first of `variables` that is set and not blank."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)
