"""`POST /model/{id}/invoke` on Bedrock, where each family of models has its own body."""

import re
from array import array
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from toolwire.protocols.embeddings import Batch, Embedded, EmbeddingApi
from toolwire.protocols.encoding.draft import given
from toolwire.protocols.operation import Operation
from toolwire.runtime import structure
from toolwire.wire import bedrock_embeddings as wire

_TOKENS_HEADER = "x-amzn-bedrock-input-token-count"
_COHERE_TASKS = {"query": "search_query", "document": "search_document"}
_NOVA_TASKS = {
    "query": "GENERIC_RETRIEVAL",
    "document": "GENERIC_INDEX",
    "classification": "CLASSIFICATION",
    "clustering": "CLUSTERING",
}


def titan(batch: Batch) -> Operation[Embedded]:
    """One text, for Amazon's Titan."""
    batch.leave_out_task()
    [text] = batch.texts
    body = wire.TitanRequest(input_text=text, dimensions=given(batch.dimensions))
    return Operation(_path(batch), body, _parse_titan)


def cohere(batch: Batch) -> Operation[Embedded]:
    """Texts for Cohere's Embed. One that is too long is refused, not cut short."""
    body = wire.CohereRequest(
        texts=list(batch.texts),
        input_type=_required_task(batch, _COHERE_TASKS),
        output_dimension=given(batch.dimensions),
        truncate="NONE",
    )
    return Operation(_path(batch), body, _parse_cohere)


def nova(batch: Batch) -> Operation[Embedded]:
    """One text, for Amazon's Nova. If it is too long it is refused, not cut short."""
    [text] = batch.texts
    params = wire.NovaParams(
        embedding_purpose=_required_task(batch, _NOVA_TASKS),
        embedding_dimension=given(batch.dimensions),
        text=wire.NovaText(value=text, truncation_mode="NONE"),
    )
    return Operation(_path(batch), wire.NovaRequest(single_embedding_params=params), _parse_nova)


def _required_task(batch: Batch, names: Mapping[str, str]) -> str:
    """These models must be told a task, and have none for similarity."""
    task = batch.task or "document"
    if task == "similarity":
        batch.warn(f"{batch.model} has no task for similarity, so 'document' was sent.")
        task = "document"
    return names.get(task, task)


def _path(batch: Batch) -> str:
    return f"/model/{quote(batch.model, safe='', errors='replace')}/invoke"


def _tokens(headers: Mapping[str, str]) -> int:
    count = headers.get(_TOKENS_HEADER, "")
    return int(count) if re.fullmatch("[0-9]{1,9}", count) else 0


def _parse_titan(data: Any, headers: Mapping[str, str]) -> Embedded:
    reply = structure(data, wire.TitanReply)
    return Embedded([array("f", reply.embedding)], reply.input_text_token_count or 0)


def _parse_cohere(data: Any, headers: Mapping[str, str]) -> Embedded:
    found = structure(data, wire.CohereReply).embeddings
    vectors = found if isinstance(found, list) else found.float_
    return Embedded([array("f", vector) for vector in vectors], _tokens(headers))


def _parse_nova(data: Any, headers: Mapping[str, str]) -> Embedded:
    reply = structure(data, wire.NovaReply)
    return Embedded([array("f", each.embedding) for each in reply.embeddings], _tokens(headers))


BEDROCK = {
    "titan": EmbeddingApi(titan, "converse", 1),
    "cohere": EmbeddingApi(cohere, "converse", 96),
    "nova": EmbeddingApi(nova, "converse", 1),
}
