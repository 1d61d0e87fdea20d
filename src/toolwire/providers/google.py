"""Google's Gemini API."""

from toolwire.profiles.embeddings import EmbeddingProfile
from toolwire.protocols import embeddings, gemini
from toolwire.providers.base import Provider, Route
from toolwire.providers.environment import with_version


class Google(Provider):
    """The Gemini API."""

    name = "google"
    url = "https://generativelanguage.googleapis.com/v1beta"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    key_header = "x-goog-api-key"
    routes = (Route(gemini.GEMINI, [gemini.Quirk.SHOW_HOSTED_CALLS]),)

    def default_url(self) -> str:
        return with_version(super().default_url(), "/v1beta")

    def embedding_api(self, profile: EmbeddingProfile) -> embeddings.EmbeddingApi:
        return embeddings.GEMINI
