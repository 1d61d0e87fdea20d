"""Providers: an endpoint, credentials and quirks each."""

from typing import Any

from toolwire.errors import ConfigurationError
from toolwire.providers.base import Model, Provider, Route
from toolwire.providers.openai import OpenAI, OpenAICompatible

__all__ = ["Model", "OpenAI", "OpenAICompatible", "Provider", "Route", "model"]

_BY_NAME: dict[str, type[Provider]] = {"openai": OpenAI, "openai-compatible": OpenAICompatible}


def model(spec: str, **settings: Any) -> Model:
    """The model that `provider[/protocol]:id` names. `settings` go to the provider."""
    where, _, id = spec.partition(":")
    name, _, protocol = where.partition("/")
    if name not in _BY_NAME or not id:
        raise ConfigurationError(
            f"{spec!r} is not provider[/protocol]:id. The providers are {', '.join(_BY_NAME)}."
        )
    return _BY_NAME[name](**settings).model(id, protocol or None)
