"""Google Cloud's Vertex AI, which serves each publisher's models under a path of their own."""

import copy
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

from yarl import URL

from toolwire.core import checks
from toolwire.errors import ConfigurationError
from toolwire.profiles import Profile
from toolwire.protocols import gemini, messages
from toolwire.providers.base import Provider
from toolwire.providers.environment import from_environment, with_version
from toolwire.providers.google_credentials import GoogleCredentials, Tokens
from toolwire.providers.models import ALL_FEATURES, Route
from toolwire.runtime.transport.auth import HttpRequest, Secret
from toolwire.runtime.transport.connections import is_loopback
from toolwire.runtime.transport.http import http_url

_PROJECT_VARIABLES = ("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
# Global, regional, multi-regional, mutual TLS and Private Service Connect endpoints.
_VERTEX_HOST = re.compile(r"([a-z0-9-]+-)?aiplatform(-\w+\.p|\.\w+\.rep|\.mtls)?\.googleapis\.com")


class _Publisher(NamedTuple):
    """A publisher's API version, and the variables that its own SDK reads."""

    name: str
    version: str
    url_variable: str
    project_variables: tuple[str, ...]
    location_variables: tuple[str, ...]


_GOOGLE = _Publisher(
    "google", "v1beta1", "GOOGLE_VERTEX_BASE_URL", _PROJECT_VARIABLES, ("GOOGLE_CLOUD_LOCATION",)
)
_ANTHROPIC = _Publisher(
    "anthropic",
    "v1",
    "ANTHROPIC_VERTEX_BASE_URL",
    _PROJECT_VARIABLES[::-1],
    ("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"),
)


class _Address(NamedTuple):
    """Where one publisher's models are: a base URL, and the path from there."""

    project: str | None
    location: str
    base_url: str
    prefix: str


class Vertex(Provider):
    """Gemini and Claude models on Vertex AI.

    With neither `api_key` nor `credentials` it uses Google's default credentials.

    Args:
        project: By default, `GOOGLE_CLOUD_PROJECT`; for Claude, `ANTHROPIC_VERTEX_PROJECT_ID`.
            Either stands in for the other, and a service account's own project for both.
        location: By default, `GOOGLE_CLOUD_LOCATION` or else "global". For Claude,
            `CLOUD_ML_REGION` comes first.
        credentials: google-auth's, which are refreshed as they expire.
        api_key: An OAuth access token or, since those expire, a function that gives one.
        base_url: A URL that ends with the API version, or with `/publishers/NAME`.
    """

    name = vendor = "vertex"
    url_variable = _GOOGLE.url_variable
    _credential_headers = ("x-goog-api-key",)

    def __init__(
        self,
        *,
        project: str | None = None,
        location: str | None = None,
        credentials: GoogleCredentials | None = None,
        api_key: Secret | None = None,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._check(api_key, headers, base_url=base_url, project=project, location=location)
        if api_key and credentials:
            raise ConfigurationError("Vertex takes api_key or credentials, not both.")
        if credentials is not None and not hasattr(credentials, "refresh"):
            raise checks.wrong_type(self, "credentials", "google-auth's Credentials", credentials)
        self._tokens = Tokens(credentials)
        self._has_own_credentials = bool(credentials)
        api_key = None if credentials else api_key
        if not (project or base_url or from_environment(*_PROJECT_VARIABLES)):
            project = self._tokens.project() if api_key is None else None
            if not project:
                raise self.missing("project", *_PROJECT_VARIABLES)
        self._google = _address(_GOOGLE, project, location, base_url)
        self._anthropic = _address(_ANTHROPIC, project, location, base_url)
        self.project, self.location = self._google.project, self._google.location
        super().__init__(api_key=api_key, base_url=base_url, headers=headers)

    def default_url(self) -> str:
        return self._google.base_url

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        quirks = (gemini.Quirk.NO_STORE, gemini.Quirk.VERTEX)
        google = Route(gemini.GEMINI, quirks, prefix=self._google.prefix)
        anthropic = Route(
            messages.MESSAGES,
            [messages.Quirk.VERTEX],
            prefix=self._anthropic.prefix,
            native=ALL_FEATURES,
            maker="anthropic",
        )
        return (anthropic,) if profile.family == "claude" else (google, anthropic)

    def host_for(self, route: Route) -> Provider:
        if self._anthropic.base_url == self._google.base_url:
            return self
        address = self._anthropic if route.protocol is messages.MESSAGES else self._google
        host = copy.copy(self)
        host.project, host.location, host.base_url, _ = address
        return host

    def _is_home(self, url: URL) -> bool:
        # Default credentials belong to the machine, and not to the address in a variable.
        named = [from_environment(publisher.url_variable) for publisher in (_GOOGLE, _ANTHROPIC)]
        return (
            is_loopback(url.host or "")
            or (url.scheme == "https" and bool(_VERTEX_HOST.fullmatch(url.host or "")))
            or any(url.origin() == http_url(address).origin() for address in named if address)
        )

    async def _without_key(self, request: HttpRequest) -> Mapping[str, str]:
        if not (self._at_home or self._has_own_credentials):
            raise self._not_sent("Google's default credentials", "credentials= or api_key=")
        try:
            return await self._tokens.headers()
        except ConfigurationError as error:
            raise ConfigurationError(
                f"{error}\nVertex needs an access token: run `gcloud auth application-default "
                "login`, set GOOGLE_APPLICATION_CREDENTIALS, or pass credentials= or api_key=."
            ) from None


def _address(
    publisher: _Publisher, project: str | None, location: str | None, base_url: str | None
) -> _Address:
    project = project or from_environment(*publisher.project_variables)
    location = location or from_environment(*publisher.location_variables) or "global"
    if not re.fullmatch("[a-z0-9-]+", location):  # It becomes part of a host's name.
        raise ConfigurationError(f"{location!r} is not a location, such as us-east5.")
    if not base_url and (configured := from_environment(publisher.url_variable)):
        base_url = with_version(configured, f"/{publisher.version}")
    if base_url and "/publishers/" in base_url:
        return _Address(project, location, base_url, "")
    version = "" if base_url else f"/{publisher.version}"
    place = f"/projects/{quote(project, safe=':')}/locations/{location}" if project else ""
    prefix = f"{version}{place}/publishers/{publisher.name}"
    return _Address(project, location, base_url or _origin(location), prefix)


def _origin(location: str) -> str:
    if location == "global":
        return "https://aiplatform.googleapis.com"
    if location in ("us", "eu"):
        return f"https://aiplatform.{location}.rep.googleapis.com"
    return f"https://{location}-aiplatform.googleapis.com"
