"""The embeddings APIs. Each turns a `Batch` of texts into an `Operation`, with no I/O."""

from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

from attrs import field, frozen

from toolwire.profiles.embeddings import EmbeddingProfile
from toolwire.protocols.operation import Operation


@frozen
class Batch:
    """The texts of one request, with the call's settings.

    Attributes:
        task: "query", "document", "similarity", "classification" or "clustering", or the
            provider's own name for one.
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
        lower: Gives the request for a batch, and the way to read its reply.
        beside: The name of the chat protocol whose base URL and credentials it uses.
    """

    lower: Callable[[Batch], Operation[Embedded]]
    beside: str
    max_texts: int
    max_tokens: int | None = None
