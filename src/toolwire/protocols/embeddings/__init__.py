"""The embeddings APIs. Each turns a `Batch` of texts into an `Operation`, with no I/O."""

from array import array
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NamedTuple

from attrs import field, frozen

from toolwire.profiles.embeddings import EmbeddingProfile
from toolwire.protocols.operation import Operation


@frozen
class Batch:
    """The texts of one request, with the call's settings.

    Attributes:
        task: An `EmbeddingTask`, or the provider's own name for one.
        warn: Reports a setting that was left out.
    """

    model: str
    profile: EmbeddingProfile
    texts: Sequence[str] = field(repr=False)
    dimensions: int | None
    task: str | None
    warn: Callable[[str], object] = field(repr=False)

    def leave_out_task(self) -> None:
        """Warn that the model is not told the task, if there is one."""
        if self.task is not None:
            self.warn(f"task={self.task!r} was left out: {self.model} cannot be told that here.")


class Embedded(NamedTuple):
    """One reply.

    Attributes:
        truncated: The positions in the batch of the texts that the provider says it cut short.
    """

    vectors: Sequence["array[float]"]
    tokens: int = 0
    truncated: Sequence[int] = ()


@frozen
class EmbeddingApi:
    """One way to ask for embeddings, and how much one request may hold.

    Attributes:
        lowering: The function in this package that makes the operation, as "module.function".
            It is imported at first use, with its generated models.
        beside: The name of the chat protocol whose base URL and credentials it uses.
    """

    lowering: str
    beside: str
    max_texts: int
    max_tokens: int | None = None

    def lower(self, batch: Batch) -> Operation[Embedded]:
        """The request for `batch`, and the way to read its reply."""
        module, _, function = self.lowering.partition(".")
        lower = getattr(import_module(f"{__name__}.{module}"), function)
        operation: Operation[Embedded] = lower(batch)
        return operation


# OpenAI takes 2,048 texts. If a proxy sends the vectors as numbers, a few such replies in flight
# take as much memory as 100,000 finished vectors.
OPENAI = EmbeddingApi("openai.packed", "chat", 512, 300_000)
# Other hosts rarely state a limit. Workers AI's is 100, and OpenRouter's is reported to be 96.
COMPATIBLE = EmbeddingApi("openai.plain", "chat", 96, 300_000)
OLLAMA = EmbeddingApi("openai.ollama", "chat", 96, 300_000)
MISTRAL = EmbeddingApi("openai.mistral", "chat", 64, 16_000)
GEMINI = EmbeddingApi("google.batch_embed", "gemini", 100)
VERTEX = {
    "predict": EmbeddingApi("google.predict", "gemini", 250, 20_000),
    "predict_one": EmbeddingApi("google.predict", "gemini", 1),
    "embed_content": EmbeddingApi("google.embed_content", "gemini", 1),
}
BEDROCK = {
    "titan": EmbeddingApi("bedrock.titan", "converse", 1),
    "cohere": EmbeddingApi("bedrock.cohere", "converse", 96),
    "nova": EmbeddingApi("bedrock.nova", "converse", 1),
}
