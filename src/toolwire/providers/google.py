"""Google's Gemini API."""

from toolwire.protocols import gemini
from toolwire.providers.base import Provider
from toolwire.providers.environment import with_version
from toolwire.providers.models import Route


class Google(Provider):
    """The Gemini API."""

    name = vendor = "google"
    url = "https://generativelanguage.googleapis.com/v1beta"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    key_header = "x-goog-api-key"
    routes = (Route(gemini.GEMINI, [gemini.Quirk.SHOW_HOSTED_CALLS]),)

    def default_url(self) -> str:
        return with_version(super().default_url(), "/v1beta")
