"""Azure OpenAI, and the other models of Microsoft Foundry."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from attrs import evolve
from yarl import URL

from toolwire.errors import ConfigurationError
from toolwire.profiles import Profile
from toolwire.protocols.messages import MESSAGES
from toolwire.providers.base import Provider, fingerprint
from toolwire.providers.environment import from_environment, with_version
from toolwire.providers.models import ALL_FEATURES, Route
from toolwire.providers.openai import openai_routes
from toolwire.runtime.transport.auth import HeaderAuth, Secret
from toolwire.runtime.transport.http import http_url

_ENDPOINT_VARIABLE = "AZURE_OPENAI_ENDPOINT"
_KEY_VARIABLE = "AZURE_OPENAI_API_KEY"
# The portal shows endpoints with an API's whole path, too.
_API_PATH = re.compile("/(openai|anthropic)(/.*)?$")
_OPENAI_DOMAIN = re.compile(r"\.(openai|cognitiveservices)\.azure\.com$")


class _Resource(Provider):
    """Authenticates to an Azure resource, with its key or a Microsoft Entra token."""

    name = vendor = "azure"
    _token_variable = "AZURE_OPENAI_AD_TOKEN"

    def _key_auth(self, key: Secret) -> HeaderAuth:
        return HeaderAuth(key) if callable(key) else super()._key_auth(key)

    def _is_home(self, url: URL) -> bool:
        return any(_is_resource(url, named) for named in self._key_addresses().values())

    def _key_addresses(self) -> dict[str, str | None]:
        """Each key's variable, and the address that the environment names for that key."""
        return {_KEY_VARIABLE: from_environment(_ENDPOINT_VARIABLE)}


class AzureClaude(_Resource):
    """Claude, which a resource serves from another host and with another header for the key."""

    key_variables = ("ANTHROPIC_FOUNDRY_API_KEY", _KEY_VARIABLE)
    key_header = "x-api-key"
    routes = (Route(MESSAGES, native=ALL_FEATURES, maker="anthropic"),)

    def key(self) -> Secret | None:
        if not self._uses_environment():
            return self._api_key
        url, addresses = http_url(self.base_url), self._key_addresses()
        return from_environment(*(key for key in addresses if _is_resource(url, addresses[key])))

    def _key_addresses(self) -> dict[str, str | None]:
        return {self.key_variables[0]: _foundry_url(), **super()._key_addresses()}


class Azure(_Resource):
    """Azure OpenAI, and Claude on Microsoft Foundry. A model's id is the name of its deployment.

    Args:
        resource: The first label of `RESOURCE.openai.azure.com`.
        endpoint: Or the resource's URL; by default, `AZURE_OPENAI_ENDPOINT`. For Claude,
            `ANTHROPIC_FOUNDRY_BASE_URL` and `ANTHROPIC_FOUNDRY_RESOURCE` come first.
        api_version: Use OpenAI's older, dated API, such as "2024-10-21", and not /openai/v1.
        api_key: The resource's key, or a function that gives a Microsoft Entra token.
    """

    key_variables = (_KEY_VARIABLE,)
    key_header = "api-key"

    def __init__(
        self,
        *,
        resource: str | None = None,
        endpoint: str | None = None,
        api_version: str | None = None,
        api_key: Secret | None = None,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._check(
            api_key,
            headers,
            base_url=base_url,
            resource=resource,
            endpoint=endpoint,
            api_version=api_version,
        )
        if resource and endpoint:
            raise ConfigurationError("Azure takes resource or endpoint, not both.")
        self._by_deployment = bool(api_version and not base_url)
        if base_url:
            url = base_url.strip()
            claude_url = _claude_url(url) if "/openai" in http_url(url).path else url
        else:
            endpoint = _endpoint_of(resource) if resource else endpoint
            foundry = None if endpoint else _foundry_url()
            if not (endpoint := endpoint or from_environment(_ENDPOINT_VARIABLE) or foundry):
                raise self.missing("endpoint", _ENDPOINT_VARIABLE)
            url = str(_with_api(endpoint, "/openai" if api_version else "/openai/v1"))
            claude_url = foundry or _claude_url(endpoint)
        if api_version:
            url = str(http_url(url).update_query({"api-version": api_version}))
        super().__init__(api_key=api_key, base_url=url, headers=headers)
        self._claude = AzureClaude(api_key=api_key, base_url=claude_url, headers=headers)

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        responses, chat = openai_routes(profile)
        if self._by_deployment:
            chat = evolve(chat, prefix=f"/deployments/{quote(id, safe='', errors='replace')}")
        [messages] = self._claude.routes
        if profile.family == "claude":
            return messages, responses, chat
        return responses, chat, messages

    def account(self) -> str | None:
        # A resource has two keys and several hosts, which all lead to this one address.
        return fingerprint(_claude_url(str(http_url(self.base_url).with_user(None))))

    def host_for(self, route: Route) -> Provider:
        return self._claude if route.protocol is MESSAGES else self


def _endpoint_of(resource: str) -> str:
    # Validated because it becomes part of the host that receives the key.
    if not re.fullmatch("[A-Za-z0-9-]+", resource):
        raise ConfigurationError("An Azure resource is a name; pass a URL as endpoint=.")
    return f"https://{resource}.openai.azure.com"


def _is_resource(url: URL, named: str | None) -> bool:
    """Whether `url` is at the resource that a variable names, on any of its hosts.

    A key that comes with no address is for whichever resource the caller chose.
    """
    return not named or URL(_claude_url(str(url))).origin() == URL(_claude_url(named)).origin()


def _foundry_url() -> str | None:
    """Claude's base URL, from the variables that Anthropic's SDKs read."""
    if url := from_environment("ANTHROPIC_FOUNDRY_BASE_URL"):
        return with_version(url, "/v1")
    resource = from_environment("ANTHROPIC_FOUNDRY_RESOURCE")
    return _claude_url(_endpoint_of(resource)) if resource else None


def _claude_url(endpoint: str) -> str:
    url = _with_api(endpoint, "/anthropic/v1")
    return str(url.with_host(_OPENAI_DOMAIN.sub(".services.ai.azure.com", url.host or "")))


def _with_api(endpoint: str, path: str) -> URL:
    url = http_url(endpoint.strip())
    return url.with_path(_API_PATH.sub("", url.raw_path.rstrip("/")) + path, encoded=True)
