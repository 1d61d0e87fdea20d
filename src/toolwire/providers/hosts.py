"""Hosts that take a bearer key and speak OpenAI's protocols."""

from typing import Any
from urllib.parse import quote

from attrs import evolve

from toolwire.core.request import Request
from toolwire.profiles import Profile
from toolwire.protocols.chat import CHAT, Quirk
from toolwire.providers.base import Provider
from toolwire.providers.environment import with_version
from toolwire.providers.models import Model, Route
from toolwire.providers.openai import OPEN_MODELS, OPEN_RESPONSES, SCHEMA_BLOCKS_TOOLS

_HOST = (Quirk.ARGUMENTS_MUST_PARSE, Quirk.NO_STORE)


class OpenRouter(Provider):
    """OpenRouter. A model's id starts with its maker, as in "anthropic/claude-sonnet-5"."""

    name = "openrouter"
    url = "https://openrouter.ai/api/v1"
    key_variables = ("OPENROUTER_API_KEY",)
    _quirks = (
        Quirk.ARGUMENTS_MUST_PARSE,
        Quirk.CACHE_CONTROL,
        Quirk.FILE_URLS,
        Quirk.LATER_SYSTEM,
        Quirk.REASONING_OBJECT,
        Quirk.TOP_K,
    )
    routes = (Route(CHAT, _quirks), OPEN_RESPONSES)


class XAI(Provider):
    """xAI."""

    name = "xai"
    url = "https://api.x.ai/v1"
    key_variables = ("XAI_API_KEY",)
    routes = (OPEN_RESPONSES, Route(CHAT, [*_HOST, Quirk.LATER_SYSTEM]))

    def headers(self, model: Model, request: Request[Any]) -> dict[str, str]:
        key = request.prompt_cache_key
        routing = {"x-grok-conv-id": quote(key, errors="replace")} if key else {}
        return routing | super().headers(model, request)


class DeepSeek(Provider):
    """DeepSeek. While it reasons, it refuses a `tool_choice` that forces a call."""

    name = "deepseek"
    url = "https://api.deepseek.com/v1"
    key_variables = ("DEEPSEEK_API_KEY",)
    _quirks = (
        *_HOST,
        Quirk.MAX_TOKENS,
        Quirk.NO_CACHE_KEY,
        Quirk.NO_JSON_SCHEMA,
        Quirk.THINKING_SWITCH,
    )
    routes = (Route(CHAT, _quirks, profile=Profile(reasoning_required=True)), OPEN_RESPONSES)


class Groq(Provider):
    """Groq."""

    name = "groq"
    url = "https://api.groq.com/openai/v1"
    key_variables = ("GROQ_API_KEY",)
    url_variable = "GROQ_BASE_URL"
    headers_variable = "GROQ_CUSTOM_HEADERS"

    def default_url(self) -> str:
        return with_version(super().default_url(), "/openai/v1")

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        # Other models refuse `reasoning_format`.
        parsed = [Quirk.PARSED_REASONING] if profile.reasons_in_text else []
        return (
            Route(
                CHAT,
                [*_HOST, Quirk.NO_CACHE_KEY, *parsed],
                strict=False,
                profile=SCHEMA_BLOCKS_TOOLS,
            ),
        )


class Cerebras(Provider):
    """Cerebras."""

    name = "cerebras"
    url = "https://api.cerebras.ai/v1"
    key_variables = ("CEREBRAS_API_KEY",)
    routes = (Route(CHAT, [*_HOST, Quirk.MAX_TOKENS], profile=SCHEMA_BLOCKS_TOOLS),)


class Together(Provider):
    """Together AI."""

    name = "together"
    url = "https://api.together.xyz/v1"
    key_variables = ("TOGETHER_API_KEY",)
    routes = (Route(CHAT, [*OPEN_MODELS, Quirk.NO_STORE, Quirk.NO_CACHE_KEY], strict=False),)


class Fireworks(Provider):
    """Fireworks AI."""

    name = "fireworks"
    url = "https://api.fireworks.ai/inference/v1"
    key_variables = ("FIREWORKS_API_KEY",)
    routes = (Route(CHAT, [*_HOST, Quirk.TOP_K], profile=SCHEMA_BLOCKS_TOOLS),)


class DeepInfra(Provider):
    """DeepInfra."""

    name = "deepinfra"
    url = "https://api.deepinfra.com/v1/openai"
    key_variables = ("DEEPINFRA_API_KEY",)
    routes = (Route(CHAT, [*OPEN_MODELS, Quirk.NO_STORE]),)


class Baseten(Provider):
    """Baseten's model APIs."""

    name = "baseten"
    url = "https://inference.baseten.co/v1"
    key_variables = ("BASETEN_API_KEY",)
    routes = (Route(CHAT, [*_HOST, Quirk.NO_CACHE_KEY, Quirk.TOP_K]),)


class Mistral(Provider):
    """Mistral AI."""

    name = vendor = "mistral"
    url = "https://api.mistral.ai/v1"
    key_variables = ("MISTRAL_API_KEY",)
    _quirks = (
        *_HOST,
        Quirk.CHOICE_ANY,
        Quirk.DOCUMENT_URLS,
        Quirk.MAX_TOKENS,
        Quirk.NO_STREAM_OPTIONS,
        Quirk.RANDOM_SEED,
        Quirk.TOP_K,
    )
    _profile = evolve(SCHEMA_BLOCKS_TOOLS, call_ids="nine", user_after_tool=False)
    routes = (Route(CHAT, _quirks, profile=_profile),)
