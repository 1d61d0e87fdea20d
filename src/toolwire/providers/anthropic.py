"""Anthropic."""

from collections.abc import Mapping

from toolwire.core import checks
from toolwire.errors import ConfigurationError
from toolwire.protocols.messages import MESSAGES
from toolwire.providers.base import KEY_TYPES, Provider
from toolwire.providers.environment import with_version
from toolwire.providers.models import ALL_FEATURES, Route
from toolwire.runtime.transport.auth import HeaderAuth, Secret


class Anthropic(Provider):
    """Anthropic's own API, with a key or a bearer token. Arguments override the environment."""

    name = vendor = "anthropic"
    url = "https://api.anthropic.com/v1"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables = ("ANTHROPIC_API_KEY",)
    key_header = "x-api-key"
    headers_variable = "ANTHROPIC_CUSTOM_HEADERS"
    routes = (Route(MESSAGES, native=ALL_FEATURES, maker="anthropic"),)
    _token_variable = "ANTHROPIC_AUTH_TOKEN"

    def __init__(
        self,
        *,
        api_key: Secret | None = None,
        auth_token: Secret | None = None,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        checks.argument(self, "auth_token", auth_token, KEY_TYPES, "a string or a function")
        if api_key and auth_token:
            raise ConfigurationError("Anthropic takes api_key or auth_token, not both.")
        self._bearer = not api_key and auth_token is not None
        key = auth_token if self._bearer else api_key
        super().__init__(api_key=key, base_url=base_url, headers=headers)

    def default_url(self) -> str:
        return with_version(super().default_url(), "/v1")

    def _key_auth(self, key: Secret) -> HeaderAuth:
        return HeaderAuth(key) if self._bearer else super()._key_auth(key)
