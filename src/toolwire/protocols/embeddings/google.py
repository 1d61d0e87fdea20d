"""Embeddings on the Gemini API, and Vertex AI's two ways to ask for them."""

from array import array
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from toolwire.protocols.embeddings import Batch, Embedded, EmbeddingApi
from toolwire.protocols.encoding.draft import given
from toolwire.protocols.operation import Operation
from toolwire.runtime import UNSET, Unset, structure
from toolwire.wire import google_embeddings as wire

_TASK_TYPES = {
    "query": "RETRIEVAL_QUERY",
    "document": "RETRIEVAL_DOCUMENT",
    "similarity": "SEMANTIC_SIMILARITY",
    "classification": "CLASSIFICATION",
    "clustering": "CLUSTERING",
}
# For models that read their task from the text. The other types are their own names in words.
_DOCUMENT_PREFIX = "title: none | text: "
_TASK_WORDS = {
    "RETRIEVAL_QUERY": "search result",
    "SEMANTIC_SIMILARITY": "sentence similarity",
    "FACT_VERIFICATION": "fact checking",
    "CODE_RETRIEVAL_QUERY": "code retrieval",
}


def batch_embed(batch: Batch) -> Operation[Embedded]:
    """`:batchEmbedContents`, on the Gemini API."""
    texts, task_type = _with_task(batch)
    items = [
        wire.BatchItem(
            model=f"models/{_name(batch)}",
            content=_content(text),
            task_type=task_type,
            output_dimensionality=given(batch.dimensions),
            embed_content_config=wire.Settings(auto_truncate=False),
        )
        for text in texts
    ]
    body = wire.BatchRequest(requests=items)
    return Operation(_path(batch, "batchEmbedContents"), body, _parse_batch)


def embed_content(batch: Batch) -> Operation[Embedded]:
    """`:embedContent` for one text on Vertex AI, and `:batchEmbedContents` for several."""
    texts, task_type = _with_task(batch)
    settings = _settings(batch, task_type)
    if len(texts) == 1:
        one = wire.SingleRequest(content=_content(texts[0]), embed_content_config=settings)
        return Operation(_path(batch, "embedContent"), one, _parse_single)
    items = [
        wire.BatchItem(content=_content(text), embed_content_config=settings) for text in texts
    ]
    body = wire.BatchRequest(requests=items)
    return Operation(_path(batch, "batchEmbedContents"), body, _parse_batch)


def predict_one(batch: Batch) -> Operation[Embedded]:
    """For a model whose `:predict` takes only one text."""
    return predict(batch) if len(batch.texts) == 1 else embed_content(batch)


def predict(batch: Batch) -> Operation[Embedded]:
    """`:predict`, on Vertex AI."""
    texts, task_type = _with_task(batch)
    instances = [wire.Instance(content=text, task_type=task_type) for text in texts]
    body = wire.PredictRequest(instances=instances, parameters=_settings(batch))
    return Operation(_path(batch, "predict"), body, _parse_predictions)


def _name(batch: Batch) -> str:
    return batch.model.removeprefix("models/")


def _path(batch: Batch, verb: str) -> str:
    return f"/models/{quote(_name(batch), safe='@', errors='replace')}:{verb}"


def _content(text: str) -> wire.Content:
    return wire.Content(parts=[wire.Part(text=text)])


def _settings(batch: Batch, task_type: str | Unset = UNSET) -> wire.Settings:
    return wire.Settings(
        task_type=task_type, output_dimensionality=given(batch.dimensions), auto_truncate=False
    )


def _with_task(batch: Batch) -> tuple[list[str], str | Unset]:
    """The texts and the task type to send: the task is in one or the other."""
    task = batch.task and _TASK_TYPES.get(batch.task, batch.task)
    if not task or not batch.profile.task_in_text:
        return list(batch.texts), task or UNSET
    words = _TASK_WORDS.get(task, task.lower().replace("_", " "))
    prefix = _DOCUMENT_PREFIX if task == _TASK_TYPES["document"] else f"task: {words} | query: "
    return [prefix + text for text in batch.texts], UNSET


def _parse_batch(data: Any, headers: Mapping[str, str]) -> Embedded:
    reply = structure(data, wire.BatchReply)
    vectors = [array("f", embedding.values) for embedding in reply.embeddings]
    statistics = [embedding.statistics or wire.Statistics() for embedding in reply.embeddings]
    tokens = _tokens(reply.usage_metadata) or sum(int(each.token_count or 0) for each in statistics)
    truncated = [position for position, each in enumerate(statistics) if each.truncated]
    if reply.truncated and not truncated:  # It does not say which.
        truncated = list(range(len(vectors)))
    return Embedded(vectors, tokens, truncated)


def _parse_single(data: Any, headers: Mapping[str, str]) -> Embedded:
    reply = structure(data, wire.SingleReply)
    vector = array("f", reply.embedding.values)
    return Embedded([vector], _tokens(reply.usage_metadata), [0] if reply.truncated else [])


def _parse_predictions(data: Any, headers: Mapping[str, str]) -> Embedded:
    embeddings = [each.embeddings for each in structure(data, wire.PredictReply).predictions]
    statistics = [embedding.statistics or wire.Statistics() for embedding in embeddings]
    return Embedded(
        [array("f", embedding.values) for embedding in embeddings],
        sum(int(each.token_count or 0) for each in statistics),
        [position for position, each in enumerate(statistics) if each.truncated],
    )


def _tokens(usage: wire.Usage | Unset) -> int:
    return (usage.prompt_token_count or 0) if usage else 0


GEMINI = EmbeddingApi(batch_embed, "gemini", 100)
VERTEX = {
    "predict": EmbeddingApi(predict, "gemini", 250, 20_000),
    "predict_one": EmbeddingApi(predict_one, "gemini", 100),
    "embed_content": EmbeddingApi(embed_content, "gemini", 100),
}
