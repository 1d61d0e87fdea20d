"""Embeddings from a real model."""

import math
import os

import pytest

from toolwire import ContextOverflowError, providers

pytestmark = pytest.mark.live


def similarity(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True)) / (math.hypot(*a) * math.hypot(*b))


# `OpenAI` asks for base64, and the other for numbers.
@pytest.fixture(params=[providers.OpenAI, providers.OpenAICompatible])
def embedder(request):
    if not (name := os.environ.get("TOOLWIRE_LIVE_EMBEDDING_MODEL")):
        pytest.skip("Run `make test-live`, or set TOOLWIRE_LIVE_EMBEDDING_MODEL.")
    url = os.environ.get("TOOLWIRE_LIVE_EMBEDDING_URL") or os.environ["TOOLWIRE_LIVE_URL"]
    key = os.environ.get("TOOLWIRE_LIVE_KEY", "unused")
    return request.param(base_url=url, api_key=key).embedding(name)


async def test_a_question_finds_its_answer_among_many_batches(client, embedder):
    answers = {
        "What do cats eat?": (3, "Kittens feed on fish and meat."),
        "Which city is the capital of France?": (101, "The French government sits in Paris."),
        "How do I sort a list in Python?": (199, "Call sorted() to put items in order."),
    }
    documents = [f"Invoice {number} was paid in full." for number in range(200)]
    for index, text in answers.values():
        documents[index] = text
    stored = await client.embed(embedder, documents, batch_size=32)
    assert len(stored.vectors) == len(documents) < stored.usage.input_tokens
    questions = await client.embed(embedder, answers)
    for question, (index, _) in zip(questions.vectors, answers.values(), strict=True):
        scores = [similarity(question, vector) for vector in stored.vectors]
        assert scores.index(max(scores)) == index


async def test_a_text_that_is_too_long_is_an_overflow(client, embedder):
    with pytest.raises(ContextOverflowError) as caught:
        await client.embed(embedder, ["Short.", "word " * 10_000], batch_size=1)
    assert "texts[1:2]" in caught.value.__notes__[0]
