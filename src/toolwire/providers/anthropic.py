"""Anthropic."""

from collections.abc import Mapping

from toolwire.errors import ConfigurationError
from toolwire.protocols.messages import MESSAGES
from toolwire.providers.base import Provider, Route
from toolwire.providers.environment import from_environment, with_version
from toolwire.providers.models import ALL_FEATURES
from toolwire.runtime.transport.auth import HeaderAuth, HttpRequest, Secret

_TOKEN_VARIABLE = "ANTHROPIC_AUTH_TOKEN"


class Anthropic(Provider):
    """Anthropic's own API, with a key or a bearer token. Arguments override the environment."""

    name = "anthropic"
    url = "https://api.anthropic.com/v1"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables = ("ANTHROPIC_API_KEY",)
    key_header = "x-api-key"
    headers_variable = "ANTHROPIC_CUSTOM_HEADERS"
    routes = (Route(MESSAGES, native=ALL_FEATURES),)

    def __init__(
        self,
        *,
        api_key: Secret | None = None,
        auth_token: Secret | None = None,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if api_key and auth_token:
            raise ConfigurationError("Anthropic takes api_key or auth_token, not both.")
        super().__init__(api_key=api_key, base_url=base_url, headers=headers)
        self._auth_token = auth_token

    def default_url(self) -> str:
        return with_version(super().default_url(), "/v1")

    async def authenticate(self, request: HttpRequest) -> Mapping[str, str]:
        if self.key() and not self._auth_token:
            return await super().authenticate(request)
        if token := self._auth_token or from_environment(_TOKEN_VARIABLE):
            return await HeaderAuth(token)(request)
        if {self.key_header, "authorization"}.isdisjoint(map(str.lower, request.headers)):
            raise self.missing("api_key", *self.key_variables, _TOKEN_VARIABLE)
        return {}
