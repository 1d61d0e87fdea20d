"""Servers that you run yourself. They need no key unless you gave them one."""

from toolwire.protocols import chat, messages, responses
from toolwire.providers.base import Provider, Route
from toolwire.providers.openai import LLAMA_RESPONSES, OPEN_MODELS, OPEN_RESPONSES

_LOCAL = (*OPEN_MODELS, chat.Quirk.NO_CACHE_KEY, chat.Quirk.NO_DOCUMENTS, chat.Quirk.NO_STORE)
_MESSAGES = Route(messages.MESSAGES, [messages.Quirk.UNSIGNED_THINKING])


class Ollama(Provider):
    """Ollama. For its cloud, the base URL is https://ollama.com/v1."""

    name = "ollama"
    url = "http://localhost:11434/v1"
    url_variable = "OLLAMA_BASE_URL"
    key_variables = ("OLLAMA_API_KEY",)
    key_required = False
    _quirks = frozenset(_LOCAL) - {chat.Quirk.TOP_K}
    routes = (Route(chat.CHAT, _quirks, strict=False), OPEN_RESPONSES, _MESSAGES)


class VLLM(Provider):
    """vLLM."""

    name = "vllm"
    url = "http://localhost:8000/v1"
    url_variable = "VLLM_BASE_URL"
    key_variables = ("VLLM_API_KEY",)
    key_required = False
    routes = (Route(chat.CHAT, _LOCAL), OPEN_RESPONSES, _MESSAGES)


class LlamaCpp(Provider):
    """llama.cpp's server. Builds from before October 2026 listen on port 8080."""

    name = "llama.cpp"
    url = "http://localhost:9931/v1"
    url_variable = "LLAMA_BASE_URL"
    key_variables = ("LLAMA_API_KEY",)
    key_required = False
    routes = (
        Route(chat.CHAT, _LOCAL, ignores=("tool_choice",)),
        Route(responses.RESPONSES, LLAMA_RESPONSES, ignores=("tool_choice", "output")),
        Route(messages.MESSAGES, _MESSAGES.quirks, ignores=("tool_choice", "output")),
    )
