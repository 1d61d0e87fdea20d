"""Chooses the embeddings API for a model at a host. Imported when an embedding model is made."""

from toolwire.errors import ConfigurationError
from toolwire.profiles.embeddings import EmbeddingProfile
from toolwire.protocols import embeddings as apis


def api_for(host: str, profile: EmbeddingProfile) -> apis.EmbeddingApi:
    """The API for a model with this profile. `host` is a provider's `_vendor`."""
    match host:
        case "openai":
            return apis.OPENAI
        # A deployment of another maker's model may take fewer texts, and no base64.
        case "azure" if profile.family == "openai":
            return apis.OPENAI
        case "mistral":
            return apis.MISTRAL
        case "ollama":
            return apis.OLLAMA
        case "google":
            return apis.GEMINI
        case "vertex":
            return apis.VERTEX[profile.vertex_api]
        case "bedrock" if profile.family in apis.BEDROCK:
            return apis.BEDROCK[profile.family]
        case "bedrock":
            raise ConfigurationError(
                "Bedrock embeds with Titan, Cohere and Nova models, and this id names none of "
                "them. For an ARN or an alias, pass like= with the id of the model behind it."
            )
    return apis.COMPATIBLE
