"""Matching a client's credentials to the security schemes that an operation accepts."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from types import NoneType
from typing import Literal, TypeAlias

from attrs import field, frozen

from toolwire.errors import ConfigurationError
from toolwire.runtime import checks
from toolwire.runtime.openapi.oauth import OAuth2
from toolwire.runtime.openapi.parameters import Parameter
from toolwire.runtime.transport.auth import (
    Auth,
    HeaderAuth,
    HttpRequest,
    Secret,
    basic_auth,
    reveal,
)

Credential: TypeAlias = Secret | OAuth2
Alternatives: TypeAlias = Sequence[Sequence[str]]
"""Sets of security schemes, by name. An operation accepts any one set."""

_KEY_TYPES = (str, OAuth2, Callable, NoneType)
_AUTHORIZATION = ("header", "authorization")


@frozen
class Scheme:
    """Where a credential goes.

    Attributes:
        name: That of the header, query parameter or cookie.
        token_url: Where OAuth 2 gives a token for client credentials.
        refresh_url: Where it gives one for a refresh token, if that is elsewhere.
    """

    kind: Literal["bearer", "basic", "header", "query", "cookie"]
    name: str = ""
    token_url: str = field(default="", kw_only=True)
    refresh_url: str = field(default="", kw_only=True)

    def takes(self, secret: Credential) -> bool:
        """Whether `api_key=secret` can be sent in this way."""
        if isinstance(secret, OAuth2):
            return self.kind == "bearer" or (self.kind, self.name.lower()) == _AUTHORIZATION
        return self.kind != "basic"


@frozen(repr=False)
class CallCredentials:
    """The credentials for one call.

    Attributes:
        secrets: All that have been sent, since a server may echo them.
        tokens: The access tokens among them, each with its source.
    """

    headers: list[HeaderAuth] = field(factory=list)
    parameters: list[Parameter] = field(factory=list)
    secrets: list[str] = field(factory=list)
    tokens: list[tuple[OAuth2, str]] = field(factory=list)

    @property
    def auth(self) -> Auth:
        """A callback that returns the auth headers before each attempt."""

        async def all_headers(request: HttpRequest) -> dict[str, str]:
            headers = {k: v for one in self.headers for k, v in (await one(request)).items()}
            self.secrets.extend(headers.values())  # A function may give a new key each time.
            return headers

        return all_headers


class Credentials:
    """What a client was given to authenticate with."""

    def __init__(
        self,
        schemes: Mapping[str, Scheme],
        api_key: Credential | None,
        username: str | None,
        password: str | None,
        by_scheme: Mapping[str, Credential],
    ) -> None:
        for name, key in [("api_key", api_key), *(("credentials", v) for v in by_scheme.values())]:
            checks.argument("Client", name, key, _KEY_TYPES, "a string, a function or an OAuth2")
        if unknown := set(by_scheme) - set(schemes):
            raise ConfigurationError(
                f"`credentials` has {len(unknown)} key(s) that name no security scheme. "
                f"This API has: {', '.join(schemes)}."
            )
        self._schemes = schemes
        self._api_key = api_key
        self._given = dict(by_scheme)
        self._chosen: dict[object, dict[str, Credential]] = {}
        basic = [name for name, scheme in schemes.items() if scheme.kind == "basic"]
        if username is not None or password is not None:
            if not basic:
                raise ConfigurationError("This API has no basic authentication; pass api_key.")
            self._given = dict.fromkeys(basic, f"{username or ''}:{password or ''}") | self._given
        if api_key is not None and len(basic) == len(schemes):
            raise ConfigurationError("This API takes a username and password, not an api_key.")
        fits = [schemes[n].takes(one) for n, one in by_scheme.items() if isinstance(one, OAuth2)]
        if isinstance(api_key, OAuth2):
            fits.append(any(scheme.takes(api_key) for scheme in schemes.values()))
        if not all(fits):
            raise ConfigurationError("OAuth2 needs a security scheme that takes a bearer token.")

    def secrets(self) -> list[str]:
        """Every secret that is known without calling the application."""
        found = []
        for name, secret in [("", self._api_key), *self._given.items()]:
            if isinstance(secret, OAuth2):
                found += secret._secrets()
            elif isinstance(secret, str):
                user, _, password = secret.partition(":")
                is_login = name and self._schemes[name].kind == "basic"
                found.append((password or user) if is_login else secret.strip())
        return found

    async def resolve(
        self,
        alternatives: Alternatives,
        added: Alternatives,
        fetch_token: Callable[[OAuth2, Scheme], Awaitable[str]],
    ) -> CallCredentials:
        """Credentials for the best alternative that we can satisfy; empty if there is none."""
        requirement = (*map(tuple, alternatives), None, *map(tuple, added))
        if requirement not in self._chosen:
            self._chosen[requirement] = self.choose(alternatives, added)
        resolved = CallCredentials()
        for name, secret in self._chosen[requirement].items():
            scheme = self._schemes[name]
            if isinstance(secret, OAuth2):
                resolved.tokens.append((secret, token := await fetch_token(secret, scheme)))
                resolved.headers.append(HeaderAuth(token))
                resolved.secrets.extend(secret._secrets())
                continue
            match scheme.kind:
                case "bearer":
                    resolved.headers.append(HeaderAuth(secret))
                case "header":
                    resolved.headers.append(HeaderAuth(secret, scheme.name, prefix=""))
                case "basic":
                    user, _, password = (await reveal(secret)).partition(":")
                    resolved.headers.append(basic_auth(user, password))
                    resolved.secrets.append(password or user)  # Some APIs take a key as the user.
                case location:
                    resolved.secrets.append(key := await reveal(secret))
                    resolved.parameters.append(Parameter(location, scheme.name, key))
        return resolved

    def choose(self, alternatives: Alternatives, added: Alternatives) -> dict[str, Credential]:
        """The credential for each scheme of the best alternative. `added` come last, in order."""

        def missing(names: Sequence[str]) -> list[str]:
            return [name for name in names if name not in self._given]

        # Named credentials come first. `api_key` stands in for one scheme, a header if possible.
        def rank(names: Sequence[str]) -> tuple[int, bool]:
            return len(missing(names)), any(self._schemes[n].kind == "query" for n in names)

        for names in [*sorted(filter(None, alternatives), key=rank), *filter(None, added)]:
            chosen = {name: self._given[name] for name in names if name in self._given}
            if (key := self._api_key) is not None:
                open_to_key = [name for name in missing(names) if self._schemes[name].takes(key)]
                chosen |= dict.fromkeys(open_to_key[:1], key)
            if len(chosen) == len(names):
                return chosen
        if self._api_key is not None and any(len(names) > 1 for names in alternatives):
            needed = " or ".join(" and ".join(names) for names in alternatives if names)
            raise ConfigurationError(f"This operation needs {needed}; name each in `credentials`.")
        return {}
