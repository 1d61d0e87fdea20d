"""Cloudflare's Workers AI and AI Gateway."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from attrs import evolve

from toolwire.core.request import Request
from toolwire.profiles import Profile
from toolwire.protocols.chat import CHAT, Quirk
from toolwire.protocols.messages import MESSAGES
from toolwire.providers.base import Provider
from toolwire.providers.environment import from_environment
from toolwire.providers.models import Model, Route
from toolwire.providers.openai import OPEN_MODELS, openai_routes
from toolwire.runtime.transport.auth import Secret

_ACCOUNT_VARIABLE = "CLOUDFLARE_ACCOUNT_ID"
_OPENAI_KEY, _ANTHROPIC_KEY = "authorization", "x-api-key"
_CHAT = Route(CHAT, [*OPEN_MODELS, Quirk.CONTENT_REQUIRED, Quirk.NO_CACHE_KEY, Quirk.NO_STORE])


class WorkersAI(Provider):
    """Workers AI.

    Args:
        account_id: By default, `CLOUDFLARE_ACCOUNT_ID`.
    """

    name = "workers-ai"
    url = "https://api.cloudflare.com/client/v4/accounts/{account}/ai/v1"
    key_variables = ("CLOUDFLARE_API_TOKEN",)
    routes = (_CHAT,)

    def __init__(
        self,
        *,
        account_id: str | None = None,
        api_key: Secret | None = None,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._check(api_key, headers, account_id=account_id)
        url = base_url or self.url.format(account=_account(self, account_id))
        super().__init__(api_key=api_key, base_url=url, headers=headers)


class CloudflareGateway(Provider):
    """AI Gateway: Chat to any model, Responses to OpenAI's and Messages to Anthropic's.

    The gateway holds those providers' keys, or else you pass them in `headers`: OpenAI's in
    `authorization` and Anthropic's in `x-api-key`. Neither goes to the other.

    Args:
        account_id: By default, `CLOUDFLARE_ACCOUNT_ID`.
        gateway_id: By default, `CLOUDFLARE_GATEWAY_ID` or else "default".
        api_key: A Cloudflare token.
        base_url: All that comes before the protocol's own path, such as /responses.
    """

    name = "cloudflare-gateway"
    url = "https://gateway.ai.cloudflare.com/v1/{account}/{gateway}"
    key_variables = WorkersAI.key_variables
    key_header = "cf-aig-authorization"
    _credential_headers = ()  # The others hold keys for the vendors behind the gateway.

    def __init__(
        self,
        *,
        account_id: str | None = None,
        gateway_id: str | None = None,
        api_key: Secret | None = None,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._check(api_key, headers, account_id=account_id, gateway_id=gateway_id)
        gateway = gateway_id or from_environment("CLOUDFLARE_GATEWAY_ID") or "default"
        url = base_url or self.url.format(
            account=_account(self, account_id), gateway=quote(gateway, safe="")
        )
        super().__init__(api_key=api_key, base_url=url, headers=headers)
        self._prefixes = ("", "") if base_url else ("/openai", "/anthropic/v1")
        self._chat = _GatewayChat(
            account_id=account_id,
            api_key=api_key,
            base_url=base_url,
            headers={"cf-aig-gateway-id": gateway, **_without(headers or {}, _ANTHROPIC_KEY)},
        )

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        openai, anthropic = self._prefixes
        return (
            evolve(_CHAT, strict=False),
            evolve(openai_routes(profile)[0], prefix=openai, native=()),
            Route(MESSAGES, prefix=anthropic),
        )

    def host_for(self, route: Route) -> Provider:
        return self._chat if route.protocol is CHAT else self

    def headers(self, model: Model, request: Request[Any]) -> dict[str, str]:
        other_vendors = _OPENAI_KEY if model.protocol is MESSAGES else _ANTHROPIC_KEY
        return _without(super().headers(model, request), other_vendors)


class _GatewayChat(WorkersAI):
    """The gateway's Chat route, which uses Workers AI's URL and names the gateway in a header."""

    name = CloudflareGateway.name


def _without(headers: Mapping[str, str], unwanted: str) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() != unwanted}


def _account(provider: Provider, account_id: str | None) -> str:
    if not (account := account_id or from_environment(_ACCOUNT_VARIABLE)):
        raise provider.missing("account_id", _ACCOUNT_VARIABLE)
    return quote(account, safe="")
