"""Embeds any number of texts.

The texts are checked, then split into batches that the provider takes. A few workers each send one
batch at a time, and copy its vectors to their place in one block of float32. So the order does not
depend on which reply comes first, and only the replies in flight are held besides the result.

After a failure no batch begins. Those in flight are billed anyway, so they may finish, and the
error carries every vector that arrived.
"""

import asyncio
import logging
import math
import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, cast

from attrs import evolve

from toolwire.calls.sender import Sender
from toolwire.core.embeddings import Embeddings, PartialEmbeddings, SomeVectors, Vectors
from toolwire.core.messages import Message
from toolwire.core.response import Response, Usage
from toolwire.errors import ContextOverflowError, DecodeError, RequestError, ToolwireError
from toolwire.protocols.embeddings import Batch, Embedded
from toolwire.providers.models import EmbeddingModel
from toolwire.runtime.limits import check_count

log = logging.getLogger("toolwire")

# A tokenizer may add this many tokens of its own to a text, to mark its start and end.
_MARKER_TOKENS = 2
# After a failure, batches in flight get this long, plus twice the time of the slowest so far.
_GRACE_SECONDS = 2


async def embed(
    sender: Sender,
    model: EmbeddingModel,
    texts: Iterable[str],
    *,
    dimensions: int | None,
    task: str | None,
    batch_size: int | None,
    concurrency: int,
) -> Embeddings:
    """What `Client.embed` does."""
    _check_settings(model, task, dimensions=dimensions, batch_size=batch_size)
    check_count("concurrency", concurrency)
    listed = _checked_texts(texts)
    result = _Result(len(listed), dimensions)
    settings = Batch(model.id, model.profile, (), dimensions, task, result.warn)
    batches = _split(listed, batch_size or model.max_texts, model.api.max_tokens or math.inf)

    failed, slowest = False, 0.0

    async def work() -> None:
        nonlocal failed, slowest
        while not failed and (indexes := next(batches, None)):
            operation = model.api.lower(evolve(settings, texts=listed[indexes]))
            check, began = partial(result.check, indexes), time.monotonic()
            try:
                reply = await sender.perform(model.beside, operation, bill=_billed, check=check)
                result.add(indexes.start, reply)
            except ToolwireError as error:
                failed = True
                error.add_note(f"While embedding texts[{indexes.start}:{indexes.stop}].")
                raise
            slowest = max(slowest, time.monotonic() - began)

    with sender.tracer.operation("embeddings", model.beside) as span:
        workers = [asyncio.create_task(work()) for _ in range(min(concurrency, len(listed)))]
        try:
            await asyncio.gather(*workers)
        except ToolwireError as error:
            await asyncio.wait(workers, timeout=_GRACE_SECONDS + 2 * slowest)
            error.partial = cast(Any, result.so_far())
            raise
        finally:  # Not a TaskGroup, which would wrap the error in an ExceptionGroup.
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
            span.record(result.usage)  # Batches that were answered are billed even after a failure.
        span.record(embeddings := result.finish())
    return embeddings


def _billed(reply: Embedded) -> Response[Any]:
    return Response(message=Message.assistant(), usage=Usage(input_tokens=reply.tokens))


def _check_settings(model: object, task: object, **counts: int | None) -> None:
    if not isinstance(model, EmbeddingModel):
        raise RequestError("embed takes an embedding model: make one with provider.embedding(id).")
    if task is not None and not (isinstance(task, str) and task):
        raise RequestError(f'task must be a name such as "query" or "document", not {task!r}.')
    for name, count in counts.items():
        if count is not None:
            check_count(name, count)
    if counts["dimensions"] and not model.profile.takes_dimensions:
        raise RequestError(f"{model.id} gives vectors of one length only: leave out dimensions.")


def _checked_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, bytes) or not isinstance(texts, Iterable):
        raise RequestError(f"texts must be strings, not {type(texts).__name__}.")
    listed = [texts] if isinstance(texts, str) else list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):
            raise RequestError(f"texts[{index}] is {type(text).__name__}, not a string.")
        if not text:
            raise RequestError(f"texts[{index}] is empty, and cannot be embedded.")
        try:
            text.encode()
        except UnicodeEncodeError:
            raise RequestError(f"texts[{index}] has an unpaired surrogate.") from None
    return listed


def _split(texts: Sequence[str], max_texts: int, max_tokens: float) -> Iterator[slice]:
    """Runs of texts within both limits. A text that is over the limit by itself goes alone."""
    start = tokens = 0
    for index, text in enumerate(texts):
        # No token is shorter than a byte, so this is an upper bound that needs no tokenizer.
        most = len(text.encode()) + _MARKER_TOKENS
        if index > start and (index - start == max_texts or tokens + most > max_tokens):
            yield slice(start, index)
            start, tokens = index, 0
        tokens += most
    if texts:
        yield slice(start, len(texts))


class _Result:
    """Collects the replies of one call."""

    def __init__(self, count: int, dimensions: int | None) -> None:
        self.usage = Usage()
        self._count = count
        self._asked = dimensions
        self._dimensions = dimensions or 0
        self._values = array("f")
        self._filled = bytearray(count)
        self._warnings: list[str] = []

    def warn(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.append(warning)
            log.warning("%s", warning)

    def check(self, indexes: slice, reply: Embedded) -> None:
        """Refuse a reply that does not fit its texts or the other replies."""
        self._check(reply.vectors, indexes.stop - indexes.start)

    def add(self, start: int, reply: Embedded) -> None:
        """Keep a reply's vectors. Raises if the provider cut a text short, and omits that one."""
        size = self._dimensions
        if not self._values:  # Allocated once, since growing it would copy it.
            self._values = array("f", [0]) * (self._count * size)
        for index, vector in enumerate(reply.vectors, start):
            self._values[index * size : (index + 1) * size] = vector
            self._filled[index] = index - start not in reply.truncated
        self.usage += Usage(input_tokens=reply.tokens)
        if reply.truncated:
            raise ContextOverflowError(
                f"texts[{start + reply.truncated[0]}] is too long: the provider "
                "embedded only its start. Split it into shorter texts."
            )

    def so_far(self) -> PartialEmbeddings:
        vectors = SomeVectors(self.finish().vectors, bytes(self._filled))
        missing = [index for index, filled in enumerate(self._filled) if not filled]
        return PartialEmbeddings(vectors, missing, self.usage)

    def finish(self) -> Embeddings:
        vectors = Vectors(self._values, self._dimensions if self._count else 0)
        return Embeddings(vectors, self.usage, tuple(self._warnings))

    def _check(self, vectors: Sequence[Sequence[float]], count: int) -> None:
        if len(vectors) != count:
            raise DecodeError(f"The reply has {len(vectors)} vectors for {count} texts.")
        for vector in vectors:
            if not (length := len(vector)):
                raise DecodeError("The reply has an empty vector.")
            if not math.isfinite(sum(vector)):  # A sum of float32 values cannot overflow a float.
                raise DecodeError("A vector has NaN, infinity or a number too large for float32.")
            self._dimensions = self._dimensions or length
            if length != self._dimensions:
                why = "as asked: the server may ignore dimensions" if self._asked else "like others"
                raise DecodeError(f"A vector has {length} numbers, not {self._dimensions} {why}.")
