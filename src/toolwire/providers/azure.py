"""Azure OpenAI, and the other models of Microsoft Foundry."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from attrs import evolve

from toolwire.errors import ConfigurationError
from toolwire.providers.base import Provider, Route, from_environment
from toolwire.providers.openai import openai_routes
from toolwire.runtime.transport.auth import HeaderAuth, HttpRequest, Secret
from toolwire.runtime.transport.http import http_url

_ENDPOINT_VARIABLE = "AZURE_OPENAI_ENDPOINT"


class Azure(Provider):
    """Azure OpenAI. A model's id is the name of its deployment.

    Args:
        resource: The first label of `RESOURCE.openai.azure.com`.
        endpoint: Or the resource's URL; by default, `AZURE_OPENAI_ENDPOINT`.
        api_version: Use the older, dated API, such as "2024-10-21", and not /openai/v1.
        api_key: The resource's key, or a function that gives a Microsoft Entra token.
    """

    name = "azure"
    key_variables = ("AZURE_OPENAI_API_KEY",)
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
        if resource and endpoint:
            raise ConfigurationError("Azure takes resource or endpoint, not both.")
        self._by_deployment = bool(api_version and not base_url)
        url = base_url or self._root(resource, endpoint) + ("" if api_version else "/v1")
        if api_version:
            url = str(http_url(url.strip()).update_query({"api-version": api_version}))
        super().__init__(api_key=api_key, base_url=url, headers=headers)

    def routes_for(self, id: str) -> tuple[Route, ...]:
        responses, chat = openai_routes(id)
        if self._by_deployment:
            chat = evolve(chat, prefix=f"/deployments/{quote(id, safe='', errors='replace')}")
        return responses, chat

    async def authenticate(self, request: HttpRequest) -> Mapping[str, str]:
        if callable(key := self.key()):
            return await HeaderAuth(key)(request)
        if not self._api_key and "authorization" in map(str.lower, request.headers):
            return {}
        return await super().authenticate(request)

    def _root(self, resource: str | None, endpoint: str | None) -> str:
        if resource:
            # Validated because it becomes part of the host that receives the key.
            if not re.fullmatch("[A-Za-z0-9-]+", resource):
                raise ConfigurationError("resource= takes a name; pass a URL as endpoint=.")
            return f"https://{resource}.openai.azure.com/openai"
        if not (endpoint := endpoint or from_environment(_ENDPOINT_VARIABLE)):
            raise self.missing("endpoint", _ENDPOINT_VARIABLE)
        # The portal shows endpoints with a deployment's whole path and query, too.
        url = http_url(endpoint.strip())
        path = re.sub("/openai(/.*)?$", "", url.raw_path.rstrip("/"))
        return str(url.with_path(f"{path}/openai", encoded=True))
