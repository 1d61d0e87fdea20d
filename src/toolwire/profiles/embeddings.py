"""What each embedding model takes. From recorded requests, google-genai and pydantic-ai."""

import re
from typing import Literal

from attrs import evolve, field, frozen

from toolwire.core import checks


@frozen(kw_only=True)
class EmbeddingProfile:
    """What one embedding model takes, on any host. The defaults restrict nothing."""

    family: Literal["", "openai", "cohere", "google", "titan", "nova"] = field(
        default="", validator=checks.string
    )
    """On Bedrock, this decides the form of the request."""
    max_texts: int | None = field(default=None, validator=checks.optional_integer)
    """In one request, where the model allows fewer than its host."""
    takes_dimensions: bool = field(default=True, validator=checks.flag)
    """It can give shorter vectors."""
    task_in_text: bool = field(default=False, validator=checks.flag)
    """It reads its task from a prefix of each text, and not from a field."""
    vertex_api: Literal["predict", "predict_one", "embed_content"] = field(
        default="predict", validator=checks.string
    )
    """How Vertex AI serves it. The last two send several texts to `:batchEmbedContents`."""


_OPENAI = EmbeddingProfile(family="openai")
_COHERE = EmbeddingProfile(family="cohere", max_texts=96)
_TITAN = EmbeddingProfile(family="titan")
_GEMINI = EmbeddingProfile(family="google", vertex_api="embed_content")

# The first pattern that is found in the id, in lower case, is used.
_ROWS = (
    ("text-embedding-ada", evolve(_OPENAI, takes_dimensions=False)),
    (r"text-embedding-3\b", _OPENAI),
    ("cohere.*embed.*v3|embed-(english|multilingual)", evolve(_COHERE, takes_dimensions=False)),
    ("cohere.*embed|embed-v-?4", _COHERE),
    ("titan-embed-(text-v1|g1-text)", evolve(_TITAN, takes_dimensions=False)),
    ("titan-embed-text", _TITAN),
    ("nova.*embed", EmbeddingProfile(family="nova")),
    ("gemini-embedding-(001|exp)", evolve(_GEMINI, vertex_api="predict_one")),
    ("gemini-embedding-2-preview", _GEMINI),
    ("gemini-embedding", evolve(_GEMINI, task_in_text=True)),
    ("-maas$", EmbeddingProfile(vertex_api="embed_content", max_texts=1)),
)


def embedding_profile_for(id: str) -> EmbeddingProfile:
    """The profile of an embedding model, by its id at any host or its ARN."""
    found = (profile for pattern, profile in _ROWS if re.search(pattern, id.lower()))
    return next(found, EmbeddingProfile())
