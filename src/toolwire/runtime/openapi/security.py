"""Matching a client's credentials to the security schemes that an operation accepts."""

from collections.abc import Mapping, Sequence
from typing import Literal

from attrs import field, frozen

from toolwire.errors import ConfigurationError
from toolwire.runtime.openapi.parameters import Parameter
from toolwire.runtime.transport.auth import (
    Auth,
    HeaderAuth,
    HttpRequest,
    Secret,
    basic_auth,
    reveal,
)


@frozen
class Scheme:
    """Where a credential goes. `name` is that of the header, query parameter or cookie."""

    kind: Literal["bearer", "basic", "header", "query", "cookie"]
    name: str = ""


@frozen(repr=False)
class CallCredentials:
    """The credentials for one call.

    Attributes:
        secrets: Those that a server may echo and the transport cannot find in the headers.
    """

    headers: list[HeaderAuth] = field(factory=list)
    parameters: list[Parameter] = field(factory=list)
    secrets: list[str] = field(factory=list)

    @property
    def auth(self) -> Auth:
        """A callback that returns the auth headers before each attempt."""

        async def all_headers(request: HttpRequest) -> dict[str, str]:
            return {k: v for one in self.headers for k, v in (await one(request)).items()}

        return all_headers


class Credentials:
    """What a client was given to authenticate with."""

    def __init__(
        self,
        schemes: Mapping[str, Scheme],
        api_key: Secret | None,
        username: str | None,
        password: str | None,
        by_scheme: Mapping[str, Secret],
    ) -> None:
        if unknown := set(by_scheme) - set(schemes):
            raise ConfigurationError(
                f"`credentials` has {len(unknown)} key(s) that name no security scheme. "
                f"This API has: {', '.join(schemes)}."
            )
        self._schemes = schemes
        self._api_key = api_key
        self._given = dict(by_scheme)
        self._chosen: dict[tuple[tuple[str, ...], ...], dict[str, Secret]] = {}
        basic = [name for name, scheme in schemes.items() if scheme.kind == "basic"]
        if username is not None or password is not None:
            if not basic:
                raise ConfigurationError("This API has no basic authentication; pass api_key.")
            self._given = dict.fromkeys(basic, f"{username or ''}:{password or ''}") | self._given
        if api_key is not None and len(basic) == len(schemes):
            raise ConfigurationError("This API takes a username and password, not an api_key.")

    async def resolve(self, alternatives: Sequence[Sequence[str]]) -> CallCredentials:
        """Credentials for the best alternative that we can satisfy; empty if there is none."""
        requirement = tuple(map(tuple, alternatives))
        if requirement not in self._chosen:
            self._chosen[requirement] = self._choose(requirement)
        resolved = CallCredentials()
        for name, secret in self._chosen[requirement].items():
            scheme = self._schemes[name]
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

    def _choose(self, alternatives: Sequence[Sequence[str]]) -> dict[str, Secret]:
        def missing(names: Sequence[str]) -> list[str]:
            return [name for name in names if name not in self._given]

        # Named credentials come first. `api_key` stands in for one scheme, a header if possible.
        def rank(names: Sequence[str]) -> tuple[int, bool]:
            return len(missing(names)), any(self._schemes[n].kind == "query" for n in names)

        for names in sorted(filter(None, alternatives), key=rank):
            chosen = {name: self._given[name] for name in names if name in self._given}
            open_to_key = [name for name in missing(names) if self._schemes[name].kind != "basic"]
            if self._api_key is not None and open_to_key:
                chosen[open_to_key[0]] = self._api_key
            if len(chosen) == len(names):
                return chosen
        if self._api_key is not None and any(len(names) > 1 for names in alternatives):
            needed = " or ".join(" and ".join(names) for names in alternatives if names)
            raise ConfigurationError(f"This operation needs {needed}; name each in `credentials`.")
        return {}
