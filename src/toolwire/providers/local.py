"""Servers that you run yourself. They need no key unless you gave them one."""

from urllib.parse import urlsplit

from attrs import evolve
from yarl import URL

from toolwire.errors import ConfigurationError
from toolwire.protocols import chat, messages, responses
from toolwire.providers.base import Provider
from toolwire.providers.environment import from_environment, is_under, with_version
from toolwire.providers.models import Route
from toolwire.providers.openai import (
    LLAMA_RESPONSES,
    OPEN_MODELS,
    OPEN_RESPONSES,
    SCHEMA_BLOCKS_TOOLS,
)

_LOCAL = (*OPEN_MODELS, chat.Quirk.NO_CACHE_KEY, chat.Quirk.NO_DOCUMENTS, chat.Quirk.NO_STORE)
_MESSAGES = Route(
    messages.MESSAGES, [messages.Quirk.UNSIGNED_THINKING], profile=SCHEMA_BLOCKS_TOOLS
)
_RESPONSES = evolve(OPEN_RESPONSES, profile=SCHEMA_BLOCKS_TOOLS)
_OLLAMA_PORT = 11434
# Ollama's server reads the same variable, and these tell it to listen on every interface.
_ANY_INTERFACE = (None, "0.0.0.0", "::")


class Ollama(Provider):
    """Ollama. For its cloud, the base URL is https://ollama.com/v1."""

    name = vendor = "ollama"
    url = f"http://localhost:{_OLLAMA_PORT}/v1"
    url_variable = "OLLAMA_BASE_URL"
    key_variables = ("OLLAMA_API_KEY",)
    key_required = False
    _quirks = frozenset(_LOCAL) - {chat.Quirk.TOP_K}
    routes = (
        Route(chat.CHAT, _quirks, strict=False, profile=SCHEMA_BLOCKS_TOOLS),
        _RESPONSES,
        _MESSAGES,
    )

    def _configured_url(self) -> str | None:
        host = from_environment("OLLAMA_HOST")
        return super()._configured_url() or (host and _ollama_url(host))

    def _is_home(self, url: URL) -> bool:
        # OLLAMA_API_KEY is the key to Ollama's cloud, even where OLLAMA_HOST is set.
        return is_under(url, "ollama.com") or super()._is_home(url)

    def _is_vendors(self, url: URL) -> bool:
        return False


class VLLM(Provider):
    """vLLM."""

    name = vendor = "vllm"
    url = "http://localhost:8000/v1"
    url_variable = "VLLM_BASE_URL"
    key_variables = ("VLLM_API_KEY",)
    key_required = False
    routes = (Route(chat.CHAT, _LOCAL, profile=SCHEMA_BLOCKS_TOOLS), _RESPONSES, _MESSAGES)


class LlamaCpp(Provider):
    """llama.cpp's server. Builds from before October 2026 listen on port 8080."""

    name = vendor = "llama.cpp"
    url = "http://localhost:9931/v1"
    url_variable = "LLAMA_BASE_URL"
    key_variables = ("LLAMA_API_KEY",)
    key_required = False
    routes = (
        Route(chat.CHAT, _LOCAL, ignores=("tool_choice",), profile=SCHEMA_BLOCKS_TOOLS),
        Route(responses.RESPONSES, LLAMA_RESPONSES, ignores=("tool_choice", "output")),
        Route(messages.MESSAGES, _MESSAGES.quirks, ignores=("tool_choice", "output")),
    )


def _ollama_url(address: str) -> str:
    """`OLLAMA_HOST` may lack a scheme, a host or a port. A scheme implies its own port."""
    has_scheme = "://" in address
    try:
        parts = urlsplit(address if has_scheme else f"http://{address}")
        port = parts.port or (None if has_scheme else _OLLAMA_PORT)
    except ValueError:
        raise ConfigurationError("OLLAMA_HOST must be an address such as myhost:11434.") from None
    host = "127.0.0.1" if parts.hostname in _ANY_INTERFACE else str(parts.hostname)
    authority = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return with_version(f"{parts.scheme}://{authority}{parts.path}", "/v1")
