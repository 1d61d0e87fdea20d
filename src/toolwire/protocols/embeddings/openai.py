"""`POST /embeddings`, at OpenAI and the hosts that imitate it."""

import base64
import sys
from array import array
from collections.abc import Mapping
from typing import Any

from toolwire.errors import DecodeError
from toolwire.protocols.embeddings import Batch, Embedded, EmbeddingApi
from toolwire.protocols.encoding.draft import given
from toolwire.protocols.operation import Operation
from toolwire.runtime import structure
from toolwire.wire import openai_embeddings as wire

# all-minilm, the smallest of Ollama's models, takes 256 tokens. Two mark the start and the end.
_NEVER_CUT_BYTES = 254


def plain(batch: Batch) -> Operation[Embedded]:
    """Leaves the encoding to the host, since not all of them know base64."""
    return _operation(batch, dimensions=given(batch.dimensions))


def packed(batch: Batch) -> Operation[Embedded]:
    """Asks for base64, which is about a quarter of the size of the numbers as text."""
    return _operation(batch, dimensions=given(batch.dimensions), encoding_format="base64")


def mistral(batch: Batch) -> Operation[Embedded]:
    """Mistral has its own name for `dimensions`."""
    return _operation(batch, output_dimension=given(batch.dimensions))


def ollama(batch: Batch) -> Operation[Embedded]:
    """Ollama's `/v1` cuts a long text in silence. Only its own endpoint can be told not to."""
    if all(len(text.encode()) <= _NEVER_CUT_BYTES for text in batch.texts):
        return plain(batch)
    batch.leave_out_task()
    body = wire.OllamaRequest(
        model=batch.model,
        input=list(batch.texts),
        truncate=False,
        dimensions=given(batch.dimensions),
    )
    return Operation("/../api/embed", body, _parse_ollama)


def _parse_ollama(data: Any, headers: Mapping[str, str]) -> Embedded:
    reply = structure(data, wire.OllamaReply)
    return Embedded([*map(_vector, reply.embeddings)], reply.prompt_eval_count or 0)


def _operation(batch: Batch, **settings: Any) -> Operation[Embedded]:
    batch.leave_out_task()
    body = wire.EmbeddingsRequest(model=batch.model, input=list(batch.texts), **settings)
    return Operation("/embeddings", body, _parse)


def _parse(data: Any, headers: Mapping[str, str]) -> Embedded:
    reply = structure(data, wire.EmbeddingsReply)
    # Items may come in any order. Some hosts leave out the index, or only an index of 0.
    by_index = {
        item.index if isinstance(item.index, int) else position: item.embedding
        for position, item in enumerate(reply.data)
    }
    if sorted(by_index) != list(range(len(reply.data))):
        raise DecodeError("The reply's indexes repeat or skip, so vectors cannot be put in order.")
    tokens = (reply.usage.prompt_tokens or reply.usage.total_tokens) if reply.usage else 0
    return Embedded([_vector(by_index[index]) for index in sorted(by_index)], tokens or 0)


def _vector(embedding: list[float] | str) -> "array[float]":
    if not isinstance(embedding, str):
        return array("f", embedding)
    try:
        vector = array("f", base64.b64decode(embedding, validate=True))
    except ValueError:
        raise DecodeError("A vector is neither numbers nor float32 in base64.") from None
    if sys.byteorder == "big":
        vector.byteswap()
    return vector


# OpenAI takes 2,048 texts. If a proxy sends the vectors as numbers, a few such replies in flight
# take as much memory as 100,000 finished vectors.
OPENAI = EmbeddingApi(packed, "chat", 512, 300_000)
# Other hosts rarely state a limit. Workers AI's is 100, and OpenRouter's is reported to be 96.
COMPATIBLE = EmbeddingApi(plain, "chat", 96, 300_000)
OLLAMA = EmbeddingApi(ollama, "chat", 96, 300_000)
MISTRAL = EmbeddingApi(mistral, "chat", 64, 16_000)
