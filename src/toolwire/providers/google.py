"""Google's Gemini API, and Vertex AI."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from toolwire.errors import ConfigurationError
from toolwire.protocols import gemini, messages
from toolwire.providers.base import Provider, Route, from_environment
from toolwire.runtime.transport.auth import Secret

_BEFORE_GEMINI_3 = (
    gemini.Quirk.NO_CALL_IDS,
    gemini.Quirk.NO_MEDIA_IN_RESULTS,
    gemini.Quirk.NO_SIGNATURE_CHECK,
    gemini.Quirk.THINKING_BUDGET,
)


class Google(Provider):
    """The Gemini API."""

    name = "google"
    url = "https://generativelanguage.googleapis.com/v1beta"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    key_header = "x-goog-api-key"

    def routes_for(self, id: str) -> tuple[Route, ...]:
        return (Route(gemini.GEMINI, _generation_quirks(id) or [gemini.Quirk.SHOW_HOSTED_CALLS]),)


class Vertex(Provider):
    """Gemini and Claude models on Vertex AI. It does not look for cloud credentials.

    Args:
        project: By default, `GOOGLE_CLOUD_PROJECT`.
        location: By default, `GOOGLE_CLOUD_LOCATION` or else "global".
        api_key: An OAuth access token or, since those expire, a function that gives one.
        base_url: A URL that ends with the API version, or with `/publishers/NAME`.
    """

    name = "vertex"

    def __init__(
        self,
        *,
        project: str | None = None,
        location: str | None = None,
        api_key: Secret | None = None,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.project = project or from_environment("GOOGLE_CLOUD_PROJECT")
        self.location = location or from_environment("GOOGLE_CLOUD_LOCATION") or "global"
        if not re.fullmatch("[a-z0-9-]+", self.location):  # It becomes part of a host's name.
            raise ConfigurationError(f"{self.location!r} is not a location, such as us-east5.")
        if not self.project and not base_url:
            raise self.missing("project", "GOOGLE_CLOUD_PROJECT")
        self._versioned = bool(base_url)
        super().__init__(api_key=api_key, base_url=base_url, headers=headers)

    def default_url(self) -> str:
        if self.location == "global":
            return "https://aiplatform.googleapis.com"
        if self.location in ("us", "eu"):
            return f"https://aiplatform.{self.location}.rep.googleapis.com"
        return f"https://{self.location}-aiplatform.googleapis.com"

    def routes_for(self, id: str) -> tuple[Route, ...]:
        quirks = [*_generation_quirks(id), gemini.Quirk.NO_STORE]
        google = Route(gemini.GEMINI, quirks, prefix=self._prefix("v1beta1", "google"))
        anthropic = Route(
            messages.MESSAGES, [messages.Quirk.VERTEX], prefix=self._prefix("v1", "anthropic")
        )
        return (anthropic,) if id.startswith("claude") else (google, anthropic)

    def missing(self, argument: str, *variables: str) -> ConfigurationError:
        if argument != "api_key":
            return super().missing(argument, *variables)
        return ConfigurationError(
            "Vertex has no access token: pass api_key=, as a token or a function that gives one."
        )

    def _prefix(self, version: str, publisher: str) -> str:
        if "/publishers/" in self.base_url:
            return ""
        path = "" if self._versioned else f"/{version}"
        if self.project:
            path += f"/projects/{quote(self.project, safe=':')}/locations/{self.location}"
        return f"{path}/publishers/{publisher}"


def _generation_quirks(id: str) -> tuple[gemini.Quirk, ...]:
    """A model with no number, such as "gemini-flash-latest", is taken for a recent one."""
    return _BEFORE_GEMINI_3 if re.search(r"gemini-[12](?!\d)", id) else ()
