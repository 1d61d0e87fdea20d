"""Providers: an endpoint, credentials and quirks each. Each is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from toolwire.core import checks
from toolwire.errors import ConfigurationError
from toolwire.profiles import Profile
from toolwire.providers.base import Provider
from toolwire.providers.models import EmbeddingModel, Model, Route

if TYPE_CHECKING:
    from toolwire.providers.anthropic import Anthropic
    from toolwire.providers.azure import Azure
    from toolwire.providers.bedrock import Bedrock, BedrockMantle
    from toolwire.providers.cloudflare import CloudflareGateway, WorkersAI
    from toolwire.providers.copilot import GitHubCopilot
    from toolwire.providers.google import Google
    from toolwire.providers.hosts import (
        XAI,
        Baseten,
        Cerebras,
        DeepInfra,
        DeepSeek,
        Fireworks,
        Groq,
        Mistral,
        OpenRouter,
        Together,
    )
    from toolwire.providers.local import VLLM, LlamaCpp, Ollama
    from toolwire.providers.openai import OpenAI, OpenAICompatible
    from toolwire.providers.vertex import Vertex

__all__ = [
    "VLLM",
    "XAI",
    "Anthropic",
    "Azure",
    "Baseten",
    "Bedrock",
    "BedrockMantle",
    "Cerebras",
    "CloudflareGateway",
    "DeepInfra",
    "DeepSeek",
    "EmbeddingModel",
    "Fireworks",
    "GitHubCopilot",
    "Google",
    "Groq",
    "LlamaCpp",
    "Mistral",
    "Model",
    "Ollama",
    "OpenAI",
    "OpenAICompatible",
    "OpenRouter",
    "Provider",
    "Route",
    "Together",
    "Vertex",
    "WorkersAI",
    "model",
]

_PROVIDERS = {
    "anthropic": ("anthropic", "Anthropic"),
    "azure": ("azure", "Azure"),
    "baseten": ("hosts", "Baseten"),
    "bedrock": ("bedrock", "Bedrock"),
    "bedrock-mantle": ("bedrock", "BedrockMantle"),
    "cerebras": ("hosts", "Cerebras"),
    "cloudflare-gateway": ("cloudflare", "CloudflareGateway"),
    "deepinfra": ("hosts", "DeepInfra"),
    "deepseek": ("hosts", "DeepSeek"),
    "fireworks": ("hosts", "Fireworks"),
    "github-copilot": ("copilot", "GitHubCopilot"),
    "google": ("google", "Google"),
    "groq": ("hosts", "Groq"),
    "llama.cpp": ("local", "LlamaCpp"),
    "mistral": ("hosts", "Mistral"),
    "ollama": ("local", "Ollama"),
    "openai": ("openai", "OpenAI"),
    "openai-compatible": ("openai", "OpenAICompatible"),
    "openrouter": ("hosts", "OpenRouter"),
    "together": ("hosts", "Together"),
    "vertex": ("vertex", "Vertex"),
    "vllm": ("local", "VLLM"),
    "workers-ai": ("cloudflare", "WorkersAI"),
    "xai": ("hosts", "XAI"),
}


def model(
    spec: str, *, like: str | None = None, profile: Profile | str | None = None, **settings: Any
) -> Model:
    """The model that `provider[/protocol]:id` names. `settings` go to the provider.

    Args:
        like: The model behind an alias, a deployment or an ARN.
        profile: What the model takes. On Bedrock, a string names an AWS profile instead.
    """
    checks.argument("providers.model", "spec", spec, str, "a string")
    where, _, id = spec.partition(":")
    name, _, protocol = where.strip().lower().partition("/")
    if name not in _PROVIDERS or not id:
        raise ConfigurationError(
            f"{spec!r} is not provider[/protocol]:id. The providers are {', '.join(_PROVIDERS)}."
        )
    if name == "openai-compatible":
        settings.setdefault("base_url", "")
    if isinstance(profile, str) and name.startswith("bedrock"):
        settings["profile"], profile = profile, None
    provider = _load(*_PROVIDERS[name])(**settings)
    return provider.model(id, protocol or None, like=like, profile=cast(Profile | None, profile))


def _load(module: str, name: str) -> type[Provider]:
    provider: type[Provider] = getattr(import_module(f"{__name__}.{module}"), name)
    return provider


if not TYPE_CHECKING:  # A type checker would take any misspelt name for a provider.

    def __getattr__(name: str) -> type[Provider]:
        for place in _PROVIDERS.values():
            if place[1] == name:
                return _load(*place)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
