"""Chooses the embeddings API for a model at a host. Imported when an embedding model is made."""

from toolwire.errors import ConfigurationError
from toolwire.profiles.embeddings import EmbeddingProfile
from toolwire.protocols.embeddings import EmbeddingApi, bedrock, google, openai


def api_for(host: str, profile: EmbeddingProfile) -> EmbeddingApi:
    """The API for a model with this profile. `host` is a provider's `vendor`."""
    match host:
        case "openai":
            return openai.OPENAI
        # A deployment of another maker's model may take fewer texts, and no base64.
        case "azure" if profile.family == "openai":
            return openai.OPENAI
        case "mistral":
            return openai.MISTRAL
        case "ollama":
            return openai.OLLAMA
        case "google":
            return google.GEMINI
        case "vertex":
            return google.VERTEX[profile.vertex_api]
        case "bedrock" if profile.family in bedrock.BEDROCK:
            return bedrock.BEDROCK[profile.family]
        case "bedrock":
            raise ConfigurationError(
                "Bedrock embeds with Titan, Cohere and Nova models, and this id names none of "
                "them. For an ARN or an alias, pass like= with the id of the model behind it."
            )
    return openai.COMPATIBLE
