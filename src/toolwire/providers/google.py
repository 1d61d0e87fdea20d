"""Google's Gemini API."""

from toolwire.profiles import Profile
from toolwire.profiles.embeddings import EmbeddingProfile
from toolwire.protocols import embeddings, gemini
from toolwire.providers.base import Provider, Route
from toolwire.providers.environment import with_version

BEFORE_GEMINI_3 = (
    gemini.Quirk.NO_CALL_IDS,
    gemini.Quirk.NO_MEDIA_IN_RESULTS,
    gemini.Quirk.NO_SIGNATURE_CHECK,
    gemini.Quirk.THINKING_BUDGET,
)


class Google(Provider):
    """The Gemini API."""

    name = "google"
    url = "https://generativelanguage.googleapis.com/v1beta"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    key_header = "x-goog-api-key"

    def default_url(self) -> str:
        return with_version(super().default_url(), "/v1beta")

    def embedding_api(self, profile: EmbeddingProfile) -> embeddings.EmbeddingApi:
        return embeddings.GEMINI

    def model_routes(self, id: str, profile: Profile) -> tuple[Route, ...]:
        quirks = [gemini.Quirk.SHOW_HOSTED_CALLS] if profile.signed_calls else BEFORE_GEMINI_3
        return (Route(gemini.GEMINI, quirks),)
