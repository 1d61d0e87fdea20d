"""OpenAI, and any server that imitates it."""

from collections.abc import Mapping

from attrs import evolve

from toolwire.profiles import Profile
from toolwire.profiles.hosts import schema_blocks_tools
from toolwire.protocols import chat, responses
from toolwire.providers.base import Provider, fingerprint
from toolwire.providers.environment import from_environment
from toolwire.providers.models import ALL_FEATURES, Route
from toolwire.runtime.transport.auth import Secret
from toolwire.runtime.transport.http import http_url

# Quirks common to servers of open-weight models, whose chat templates parse call arguments.
OPEN_MODELS = (chat.Quirk.MAX_TOKENS, chat.Quirk.TOP_K, chat.Quirk.ARGUMENTS_MUST_PARSE)
# For a server that refuses an output schema beside tools, or then lets the model call none.
SCHEMA_BLOCKS_TOOLS = Profile(refuses={"output_with_tools"})
OPEN_RESPONSES = Route(responses.RESPONSES, [responses.Quirk.ARGUMENTS_MUST_PARSE])
LLAMA_RESPONSES = (*OPEN_RESPONSES.quirks, responses.Quirk.HIDES_TRUNCATION)

_BILLING_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
OPENAI_CHAT = Route(chat.CHAT, [chat.Quirk.LATER_SYSTEM], profile=Profile(call_ids="short"))
_RESPONSES = Route(responses.RESPONSES, native=ALL_FEATURES, maker="openai")
_EARLIER = (_RESPONSES, OPENAI_CHAT)
_WITH_BREAKPOINTS = (
    evolve(_RESPONSES, quirks=[responses.Quirk.CACHE_BREAKPOINTS]),
    evolve(OPENAI_CHAT, quirks=[*OPENAI_CHAT.quirks, chat.Quirk.CACHE_BREAKPOINTS]),
)


class OpenAI(Provider):
    """OpenAI's own API."""

    name = vendor = "openai"
    url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    key_variables = ("OPENAI_API_KEY",)
    headers_variable = "OPENAI_CUSTOM_HEADERS"

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        return openai_routes(profile)

    def account(self) -> str | None:
        # A function may give a new token each time, which says nothing about the account.
        key = self.key()
        return fingerprint(key.strip()) if key and isinstance(key, str) else None

    def _environment_headers(self) -> dict[str, str]:
        if not self._uses_environment():
            return {}
        found = {name: from_environment(variable) for name, variable in _BILLING_HEADERS.items()}
        billing = {name: value for name, value in found.items() if value}
        return billing | super()._environment_headers()


class OpenAICompatible(Provider):
    """Any server that speaks OpenAI's protocols, Chat by default.

    It reads no key from the environment. Its `name` is the URL's host unless one is given.
    """

    key_required = False
    # The server may be llama.cpp, whose quirks are harmless elsewhere.
    routes = (Route(chat.CHAT, OPEN_MODELS), Route(responses.RESPONSES, LLAMA_RESPONSES))

    def __init__(
        self,
        base_url: str,
        *,
        api_key: Secret | None = None,
        headers: Mapping[str, str] | None = None,
        name: str | None = None,
    ) -> None:
        self._check(api_key, headers, name=name)
        super().__init__(api_key=api_key, base_url=base_url, headers=headers)
        self.name = name or str(http_url(self.base_url).host)

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        url = http_url(self.base_url)
        if schema_blocks_tools(f"{url.host} {self.name}", url.port):
            return tuple(evolve(route, profile=SCHEMA_BLOCKS_TOOLS) for route in self.routes)
        return self.routes


def openai_routes(profile: Profile) -> tuple[Route, Route]:
    """Responses and Chat, as OpenAI's own servers speak them."""
    return _WITH_BREAKPOINTS if profile.cache_breakpoints else _EARLIER
