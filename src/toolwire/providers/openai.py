"""OpenAI, and any server that imitates it."""

import re
from collections.abc import Mapping

from toolwire.protocols import responses
from toolwire.providers.base import Provider, Route
from toolwire.runtime.auth import Secret
from toolwire.runtime.http import http_url


class OpenAI(Provider):
    """OpenAI's own API."""

    name = "openai"
    url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    key_variables = ("OPENAI_API_KEY",)

    def routes_for(self, id: str) -> tuple[Route, ...]:
        hints = [responses.Quirk.CACHE_BREAKPOINTS] if gpt_version(id) >= (5, 6) else []
        return (Route(responses.RESPONSES, hints),)


class OpenAICompatible(Provider):
    """Any server that speaks OpenAI's protocols. It reads no key from the environment.

    Its `name` is the URL's host unless one is given.
    """

    key_required = False
    routes = (Route(responses.RESPONSES, [responses.Quirk.ARGUMENTS_MUST_PARSE]),)

    def __init__(
        self,
        base_url: str,
        *,
        api_key: Secret | None = None,
        headers: Mapping[str, str] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(api_key=api_key, base_url=base_url, headers=headers)
        self.name = name or str(http_url(self.base_url).host)


def gpt_version(id: str) -> tuple[int, int]:
    """(5, 6) for "gpt-5.6-mini", and (0, 0) for what is not a numbered GPT."""
    match = re.search(r"gpt-(\d)(?:\.(\d+))?(?!\d)", id)
    return (int(match[1]), int(match[2] or 0)) if match else (0, 0)
