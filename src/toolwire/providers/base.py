"""The base class of providers: an endpoint, credentials, and supported protocols.

A credential belongs to one host. The environment's keys, tokens and headers are used only when
the caller gave no credential, and only at an address that they are meant for.
"""

from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any, ClassVar, TypedDict, TypeVar, Unpack
from urllib.parse import urlsplit

from yarl import URL

from toolwire.core import checks
from toolwire.core.request import Request
from toolwire.errors import ConfigurationError
from toolwire.profiles import Profile, profile_for
from toolwire.providers.environment import from_environment, headers_in, is_under
from toolwire.providers.models import EmbeddingModel, Model, Route
from toolwire.runtime.transport.auth import HeaderAuth, HttpRequest, Secret, public_url
from toolwire.runtime.transport.connections import is_loopback
from toolwire.runtime.transport.http import http_url

if TYPE_CHECKING:
    from toolwire.profiles.embeddings import EmbeddingProfile
    from toolwire.protocols.embeddings import EmbeddingApi

ProfileT = TypeVar("ProfileT")

KEY_TYPES = (str, Callable, type(None))


class Known(TypedDict, total=False):
    """What the caller knows about a model that its id does not show."""

    like: str | None
    profile: Profile | None


class Provider:
    """Subclass this with a few lines of data to define a provider.

    Attributes:
        name: Signatures and encrypted reasoning are replayed only under the same name.
        vendor: Whose APIs it has besides chat, such as for files. A renamed subclass keeps this.
        url: The base URL, with its version segment, unless `url_variable` names another.
        key_variables: Where to look for the key, in order, when a request is sent.
        key_header: "authorization" takes a bearer token; any other, the key as it is.
        headers_variable: Holds more headers, with one `Name: value` on each line.
        routes: The protocols that it speaks, the default first.
    """

    name: str
    vendor = ""
    url: ClassVar[str] = ""
    url_variable: ClassVar[str] = ""
    key_variables: ClassVar[tuple[str, ...]] = ()
    key_header: ClassVar[str] = "authorization"
    key_required: ClassVar[bool] = True
    headers_variable: ClassVar[str] = ""
    routes: tuple[Route, ...]
    _token_variable: ClassVar[str] = ""  # A bearer token, for when there is no key.
    _credential_headers: ClassVar[tuple[str, ...]] = ("authorization", "api-key", "x-api-key")

    def __init__(
        self,
        *,
        api_key: Secret | None = None,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """`api_key` may be a function, sync or async, that gives a fresh token for each try.

        An empty one sends no key.
        """
        self._check(api_key, headers, base_url=base_url)
        self.base_url = (base_url or self.default_url()).strip()
        if not self.base_url:
            raise self.missing("base_url", *filter(None, [self.url_variable]))
        url = http_url(self.base_url)
        self._at_home = not base_url or self._is_home(url)
        self._api_key = api_key
        self._headers = dict(headers or {})

    def __repr__(self) -> str:
        return f"{type(self).__name__}(base_url={public_url(self.base_url)!r})"

    def model(self, id: str, protocol: str | None = None, **known: Unpack[Known]) -> Model:
        """A model, over the protocol named or else the provider's default.

        Keyword Args:
            like (str): The model behind an alias, a deployment or an ARN.
            profile (Profile): What the model takes, in place of what toolwire believes.
        """
        checks.argument("A model", "protocol", protocol, str | None, "a string or None")
        profile = _chosen(Profile, self.profile_of, id, **known)
        routes = self.model_routes(id, profile)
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

    def embedding(
        self, id: str, *, like: str | None = None, profile: "EmbeddingProfile | None" = None
    ) -> EmbeddingModel:
        """An embedding model. `like` and `profile` are as for `model`."""
        from toolwire.profiles.embeddings import EmbeddingProfile, embedding_profile_for

        profile = _chosen(EmbeddingProfile, embedding_profile_for, id, like=like, profile=profile)
        api = self.embedding_api(profile)
        if all(
            route.protocol.name != api.beside
            for route in self.model_routes(id, self.profile_of(id))
        ):
            raise ConfigurationError(f"{self.name} has no embeddings API.")
        return EmbeddingModel(self.model(id, api.beside), api, profile)

    # Hooks for subclasses that need more than the class attributes

    def profile_of(self, id: str) -> Profile:
        """What toolwire believes that the model with this id takes here."""
        return profile_for(id, self.vendor or self.name)

    def default_url(self) -> str:
        """The base URL when none is given."""
        return self._configured_url() or self.url

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        """The routes to a model with this profile, the default first."""
        return self.routes

    def embedding_api(self, profile: "EmbeddingProfile") -> "EmbeddingApi":
        """How a model with this profile is asked for embeddings, and the limits of a request."""
        from toolwire.providers.embeddings import api_for

        return api_for(self.vendor, profile)

    def host_for(self, route: Route) -> "Provider":
        """The provider that serves `route`, where its address or credentials are not this one's."""
        return self

    def account(self) -> str | None:
        """A fingerprint of whoever can read this provider's encrypted reasoning, if it is known."""
        return None

    def headers(self, model: Model, request: Request[Any]) -> dict[str, str]:
        """Headers for one request, other than credentials."""
        return self._environment_headers() | self._headers

    def key(self) -> Secret | None:
        """The key that was given, or else the environment's if that is meant for this address."""
        return from_environment(*self.key_variables) if self._uses_environment() else self._api_key

    async def authenticate(self, request: HttpRequest) -> Mapping[str, str]:
        """The authentication headers for one attempt."""
        if self._api_key is None and self._has_credential(request.headers, given=True):
            return {}
        if key := self.key():
            return await self._key_auth(key)(request)
        if self._api_key is not None or self._has_credential(request.headers):
            return {}
        return await self._without_key(request)

    def missing(self, argument: str, *variables: str) -> ConfigurationError:
        """The error for a setting that was neither passed nor found."""
        advice = f"set {' or '.join(variables)}, or pass" if variables else "pass"
        return ConfigurationError(f"{type(self).__name__} has no {argument}: {advice} {argument}=.")

    def _check(self, api_key: object, headers: object, **strings: object) -> None:
        """Check the types of a constructor's arguments, before any is used."""
        checks.argument(self, "api_key", api_key, KEY_TYPES, "a string, a function or None")
        checks.argument(self, "headers", headers, Mapping | None, "a mapping or None")
        for name, value in headers.items() if isinstance(headers, Mapping) else ():
            for text in (name, value):
                checks.argument(self, "headers", text, str, "strings")
        checks.arguments(self, str | None, "a string or None", **strings)

    # Credentials

    def _key_auth(self, key: Secret) -> HeaderAuth:
        prefix = "Bearer " if self.key_header.endswith("authorization") else ""
        return HeaderAuth(key, self.key_header, prefix)

    async def _without_key(self, request: HttpRequest) -> Mapping[str, str]:
        """Authenticates a request for which no key or credential header was given or found."""
        if self._at_home and (token := from_environment(self._token_variable)):
            return await HeaderAuth(token)(request)
        if not self.key_required:
            return {}
        variables = [*self.key_variables, *filter(None, [self._token_variable])]
        if variables and not self._at_home:
            raise self._not_sent(" or ".join(variables), "api_key=")
        raise self.missing("api_key", *variables)

    def _not_sent(self, credential: str, arguments: str) -> ConfigurationError:
        return ConfigurationError(
            f"{type(self).__name__} will not send {credential} to {public_url(self.base_url)}, "
            f"which may be the wrong host. Pass {arguments} to say what it gets."
        )

    def _has_credential(self, headers: Mapping[str, str], *, given: bool = False) -> bool:
        """Whether `headers` has a credential. With `given`, one that the caller wrote."""
        ambient = self._environment_headers().values() if given else ()
        return any(
            name.lower() in (self.key_header, *self._credential_headers) and value not in ambient
            for name, value in headers.items()
        )

    def _uses_environment(self) -> bool:
        return self._at_home and self._api_key is None and not self._has_credential(self._headers)

    def _environment_headers(self) -> dict[str, str]:
        return headers_in(self.headers_variable) if self._uses_environment() else {}

    def _is_home(self, url: URL) -> bool:
        """Whether the environment's credentials are meant for `url`, which the caller gave."""
        if configured := self._configured_url():
            return url.origin() == http_url(configured).origin()
        return is_loopback(url.host or "") or self._is_vendors(url)

    def _configured_url(self) -> str | None:
        """The address that the environment names."""
        return from_environment(self.url_variable)

    def _is_vendors(self, url: URL) -> bool:
        """Whether `url` is on the vendor's own host. Any is, where users run the server."""
        host = urlsplit(self.url).hostname
        return not host or is_loopback(host) or is_under(url, host)


def fingerprint(identity: str) -> str:
    """Tells accounts apart in a stored conversation. It is far too short to give a key away."""
    return sha256(f"toolwire account {identity}".encode(errors="replace")).hexdigest()[:6]


def _chosen(
    kind: type[ProfileT],
    look_up: Callable[[str], ProfileT],
    id: str,
    *,
    like: str | None = None,
    profile: ProfileT | None = None,
) -> ProfileT:
    """The profile that was given, or else that of `like` or `id`."""
    checks.argument("A model", "id", id, str, "a string")
    checks.argument("A model", "like", like, str | None, "the id of the model behind this name")
    expected = f"of type {kind.__name__} (for a name, use like=)"
    checks.argument("A model", "profile", profile, kind | None, expected)
    if not id.strip():
        raise ConfigurationError("A model's id must not be empty.")
    if like is not None and not like.strip():
        raise ConfigurationError("like= takes the id of the model behind this name.")
    if like and profile:
        raise ConfigurationError("A model takes like= or profile=, not both.")
    return profile or look_up(like or id)
