"""The base class of providers: an endpoint, credentials, and supported protocols."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypedDict, Unpack

from attrs import Factory, field, frozen

from toolwire.core.request import Request
from toolwire.errors import ConfigurationError
from toolwire.profiles import Profile, profile_for
from toolwire.protocols.base import WireProtocol
from toolwire.protocols.target import Target
from toolwire.providers.environment import from_environment, headers_in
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
    profile: Profile = field(
        default=Factory(lambda self: profile_for(self.id), takes_self=True), repr=False
    )
    """What it takes: its limits, settings and media."""

    @property
    def protocol(self) -> WireProtocol:
        """The protocol that requests are written in."""
        return self.route.protocol

    @property
    def dialect(self) -> "Dialect | None":
        """Whose rules strict tools follow; `None` if a tool cannot be marked strict."""
        return self.protocol.dialect_for(self.profile) if self.route.strict else None

    @property
    def target(self) -> Target:
        """This model as a protocol sees it."""
        return Target(
            self.provider.name, self.protocol.name, self.id, self.route.quirks, self.profile
        )


class Known(TypedDict, total=False):
    """What the caller knows about a model that its id does not show."""

    like: str | None
    profile: Profile | None


class Provider:
    """Subclass this with a few lines of data to define a provider.

    Attributes:
        name: Signatures and encrypted reasoning are replayed only under the same name.
        url: The base URL, with its version segment, unless `url_variable` names another.
        key_variables: Where to look for the key, in order, when a request is sent.
        key_header: "authorization" takes a bearer token; any other, the key as it is.
        headers_variable: Holds more headers, with one `Name: value` on each line.
        routes: The protocols that it speaks, the default first.
    """

    name: str
    url: ClassVar[str] = ""
    url_variable: ClassVar[str] = ""
    key_variables: ClassVar[tuple[str, ...]] = ()
    key_header: ClassVar[str] = "authorization"
    key_required: ClassVar[bool] = True
    headers_variable: ClassVar[str] = ""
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

    def model(self, id: str, protocol: str | None = None, **known: Unpack[Known]) -> Model:
        """A model, over the protocol named or else the provider's default.

        Args:
            like: The model behind an alias, a deployment or an ARN.
            profile: What the model takes, in place of what toolwire believes.
        """
        profile = _profile(id, **known)
        # A subclass that chooses its routes by id alone keeps the last word.
        by_id = type(self).routes_for is not Provider.routes_for
        routes = self.routes_for(id) if by_id else self.model_routes(id, profile)
        for route in routes:
            if protocol in (None, route.protocol.name):
                return Model(id, self.host_for(route), route, profile)
        spoken = ", ".join(route.protocol.name for route in routes)
        raise ConfigurationError(f"{self.name} does not speak {protocol!r}; it speaks {spoken}.")

    def responses(self, id: str, **known: Unpack[Known]) -> Model:
        """A model over OpenAI's Responses protocol."""
        return self.model(id, "responses", **known)

    def chat(self, id: str, **known: Unpack[Known]) -> Model:
        """A model over Chat Completions."""
        return self.model(id, "chat", **known)

    def messages(self, id: str, **known: Unpack[Known]) -> Model:
        """A model over Anthropic's Messages protocol."""
        return self.model(id, "messages", **known)

    # Hooks for subclasses that need more than the class attributes

    def default_url(self) -> str:
        """The base URL when none is given."""
        return from_environment(self.url_variable) or self.url

    def routes_for(self, id: str) -> tuple[Route, ...]:
        """The routes to the model with this id, the default first."""
        return self.model_routes(id, profile_for(id))

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        """The routes to a model with this profile, which `like=` or `profile=` may have chosen."""
        return self.routes

    def host_for(self, route: Route) -> "Provider":
        """The provider that serves `route`, where its address or credentials are not this one's."""
        return self

    def headers(self, model: Model, request: Request[Any]) -> dict[str, str]:
        """Headers for one request, other than credentials."""
        return headers_in(self.headers_variable) | self._headers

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


def _profile(id: str, *, like: str | None = None, profile: Profile | None = None) -> Profile:
    name = _model_name(id, like)
    if profile is None:
        return profile_for(name)
    if like is not None:
        raise ConfigurationError("A model takes like= or profile=, not both.")
    if not isinstance(profile, Profile):
        raise ConfigurationError("profile= takes a Profile. To name a model, use like=.")
    return profile


def _model_name(id: str, like: str | None) -> str:
    """The name that a model's facts are looked up by."""
    if not isinstance(id, str) or not id.strip():
        raise ConfigurationError("A model's id must be a string that is not empty.")
    if like is not None and not (isinstance(like, str) and like.strip()):
        raise ConfigurationError("like= takes the id of the model behind this name.")
    return like or id
