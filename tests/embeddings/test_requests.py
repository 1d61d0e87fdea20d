"""What each host is sent."""

import pickle

import pytest

from tests.embeddings.hosts import model_at, numbered, texts_in
from toolwire import ConfigurationError, RequestError
from toolwire.profiles import EmbeddingProfile
from toolwire.providers import Azure, CloudflareGateway, OpenAI
from toolwire.testing import RawReply

OPENAI = "openai:text-embedding-3-small"
TITAN = "bedrock:amazon.titan-embed-text-v2:0"
COHERE = "bedrock:us.cohere.embed-v4:0"
NOVA = "bedrock:amazon.nova-2-multimodal-embeddings-v1:0"
VERTEX = "/publishers/google/models"


@pytest.mark.parametrize(
    ("spec", "path", "limit"),
    [
        (OPENAI, "/embeddings", 512),
        ("azure:text-embedding-3-large", "/embeddings", 512),
        ("azure:Cohere-embed-v3-english", "/embeddings", 96),
        ("openrouter:openai/text-embedding-3-small", "/embeddings", 96),
        ("ollama:nomic-embed-text", "/embeddings", 96),
        ("mistral:mistral-embed", "/embeddings", 64),
        ("google:models/a b", "/models/a%20b:batchEmbedContents", 100),
        ("vertex:text-embedding-005", f"{VERTEX}/text-embedding-005:predict", 250),
        ("vertex:e5-maas", f"{VERTEX}/e5-maas:embedContent", 1),
        (TITAN, "/model/amazon.titan-embed-text-v2%3A0/invoke", 1),
        (COHERE, "/model/us.cohere.embed-v4%3A0/invoke", 96),
        ("bedrock:cohere.embed-english-v3", "/model/cohere.embed-english-v3/invoke", 96),
        (NOVA, "/model/amazon.nova-2-multimodal-embeddings-v1%3A0/invoke", 1),
    ],
)
async def test_texts_are_split_to_the_host_s_limit(server, client, spec, path, limit):
    count = 2 * limit + 1
    model = pickle.loads(pickle.dumps(model_at(server, spec)))
    result = await client.embed(model, numbered(count))
    assert result.vectors == [[number, 0.5] for number in range(count)]
    assert (result.usage.input_tokens, result.warnings) == (count, ())
    assert sorted(len(texts_in(r.json)) for r in server.requests) == [1, limit, limit]
    assert {request.path for request in server.requests} == {f"/v1{path}"}


@pytest.mark.parametrize(
    ("id", "alone"), [("gemini-embedding-001", "predict"), ("gemini-embedding-2", "embedContent")]
)
async def test_vertex_takes_gemini_s_texts_in_batches(server, client, id, alone):
    result = await client.embed(model_at(server, f"vertex:{id}"), numbered(101), concurrency=1)
    assert result.vectors == [[number, 0.5] for number in range(101)]
    batch, last = server.requests
    assert (batch.path.split(":")[1], last.path.split(":")[1]) == ("batchEmbedContents", alone)
    assert batch.json["requests"][0].keys() == {"content", "embedContentConfig"}


@pytest.mark.parametrize(("spec", "limit"), [(OPENAI, 300_000), ("vertex:m", 20_000)])
async def test_no_tokenizer_could_put_a_batch_over_the_token_limit(server, client, spec, limit):
    texts = [f"{'語' * (limit // 10)} {number}" for number in range(7)]
    texts[3] = f"{'long ' * limit}3"
    result = await client.embed(model_at(server, spec), texts, concurrency=1)
    assert [len(texts_in(request.json)) for request in server.requests] == [3, 1, 3]
    assert [vector[0] for vector in result.vectors] == list(range(7))


@pytest.mark.parametrize("spec", ["google:m", "vertex:m", "vertex:gemini-embedding-2"])
async def test_google_is_asked_not_to_cut_a_text(server, client, spec):
    await client.embed(model_at(server, spec), ["1"])
    assert b'"autoTruncate":false' in server.requests[0].body


async def test_ollama_is_asked_not_to_cut_a_long_text(server, client):
    server.script(RawReply('{"embeddings": [[1, 2]], "prompt_eval_count": 90}'))
    result = await client.embed(model_at(server, "ollama:all-minilm"), ["word " * 90])
    [sent] = server.requests
    assert (sent.path, sent.json["truncate"]) == ("/api/embed", False)
    assert (result.vectors, result.usage.input_tokens) == ([[1, 2]], 90)


def found(body, key):
    """The value of `key` at any depth."""
    children = body.values() if isinstance(body, dict) else body if isinstance(body, list) else ()
    own = body.get(key) if isinstance(body, dict) else None
    return own or next(filter(None, (found(child, key) for child in children)), None)


@pytest.mark.parametrize(
    ("spec", "key"),
    [
        (OPENAI, "dimensions"),
        ("mistral:codestral-embed", "output_dimension"),
        ("google:gemini-embedding-001", "outputDimensionality"),
        ("vertex:text-embedding-005", "outputDimensionality"),
        ("vertex:gemini-embedding-2", "outputDimensionality"),
        (TITAN, "dimensions"),
        (COHERE, "output_dimension"),
        (NOVA, "embeddingDimension"),
    ],
)
async def test_dimensions_are_sent_only_when_given(server, client, spec, key):
    for dimensions in (2, None):
        await client.embed(model_at(server, spec), ["1"], dimensions=dimensions)
        assert found(server.requests[-1].json, key) == dimensions


@pytest.mark.parametrize(
    ("spec", "key", "task", "sent"),
    [
        ("google:gemini-embedding-001", "taskType", None, None),
        ("google:gemini-embedding-001", "taskType", "query", "RETRIEVAL_QUERY"),
        ("google:gemini-embedding-001", "taskType", "QUESTION_ANSWERING", "QUESTION_ANSWERING"),
        ("vertex:text-embedding-005", "task_type", "document", "RETRIEVAL_DOCUMENT"),
        ("vertex:gemini-embedding-2-preview", "taskType", "similarity", "SEMANTIC_SIMILARITY"),
        ("google:gemini-embedding-2", "taskType", "query", None),
        ("google:gemini-embedding-2", "text", None, "1"),
        ("google:gemini-embedding-2", "text", "query", "task: search result | query: 1"),
        ("google:gemini-embedding-2", "text", "document", "title: none | text: 1"),
        ("vertex:gemini-embedding-2", "text", "clustering", "task: clustering | query: 1"),
        (COHERE, "input_type", None, "search_document"),
        (COHERE, "input_type", "query", "search_query"),
        (COHERE, "input_type", "clustering", "clustering"),
        (NOVA, "embeddingPurpose", None, "GENERIC_INDEX"),
        (NOVA, "embeddingPurpose", "query", "GENERIC_RETRIEVAL"),
        (NOVA, "embeddingPurpose", "TEXT_RETRIEVAL", "TEXT_RETRIEVAL"),
    ],
)
async def test_a_task_is_sent_in_the_model_s_own_terms(server, client, spec, key, task, sent):
    result = await client.embed(model_at(server, spec), ["1"], task=task)
    assert (found(server.requests[0].json, key), result.warnings) == (sent, ())


@pytest.mark.parametrize("spec", [OPENAI, TITAN, COHERE])
async def test_a_task_that_a_model_lacks_is_one_warning(server, client, spec, caplog):
    model = model_at(server, spec)
    result = await client.embed(model, numbered(3), task="similarity", batch_size=1)
    [warning] = result.warnings
    assert ("similarity" in warning, caplog.messages) == (True, [warning])
    assert b"similarity" not in server.requests[0].body


async def test_an_arn_needs_the_model_behind_it(server, client):
    arn = "bedrock:arn:aws:bedrock:us-east-1:1:application-inference-profile/a"
    with pytest.raises(ConfigurationError, match="like="):
        model_at(server, arn)
    for known in ({"like": "cohere.embed-v4:0"}, {"profile": EmbeddingProfile(family="cohere")}):
        await client.embed(model_at(server, arn, **known), ["1"])
        assert server.requests[-1].json["texts"] == ["1"]
        assert "profile%2Fa/invoke" in server.requests[-1].path


async def test_the_provider_s_address_headers_and_key_are_used(server, client, monkeypatch):
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_1")
    dated = Azure(endpoint=server.url, api_version="2024-10-21", api_key="dummy")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    for host in (
        OpenAI(base_url=server.url),
        CloudflareGateway(base_url=server.url, api_key="dummy"),
    ):
        await client.embed(host.embedding("m"), ["1"])
    await client.embed(dated.embedding("d"), ["1"])
    openai, gateway, azure = server.requests
    assert openai.headers["openai-project"] == "proj_1"
    assert openai.headers["authorization"] == gateway.headers["authorization"] == "Bearer dummy"
    assert azure.path == "/v1/openai/deployments/d/embeddings"
    assert (dict(azure.query), azure.headers["api-key"]) == ({"api-version": "2024-10-21"}, "dummy")


async def test_a_provider_without_embeddings_says_so(server):
    with pytest.raises(ConfigurationError, match="anthropic has no embeddings"):
        model_at(server, "anthropic:m")


@pytest.mark.parametrize(
    ("texts", "settings", "says"),
    [
        ([*numbered(5000), ""], {}, r"texts\[5000\] is empty"),
        (["1", None], {}, r"texts\[1\] is NoneType"),
        (["1", "\ud83d"], {}, r"texts\[1\] has an unpaired surrogate"),
        (b"1", {}, "not bytes"),
        (None, {}, "not NoneType"),
        (["1"], {"dimensions": 0}, "dimensions must be"),
        (["1"], {"dimensions": 2}, "one length only"),
        (["1"], {"batch_size": 1.5}, "batch_size must be"),
        (["1"], {"concurrency": 0}, "concurrency must be"),
        (["1"], {"task": 3}, "task must be"),
    ],
)
async def test_bad_input_is_refused_before_anything_is_sent(server, client, texts, settings, says):
    with pytest.raises(RequestError, match=says):
        await client.embed(model_at(server, "openai:text-embedding-ada-002"), texts, **settings)
    assert server.requests == []


async def test_chat_and_embedding_models_are_not_interchangeable(server, client):
    with pytest.raises(RequestError, match=r"provider\.embedding"):
        await client.embed(server.model(), ["1"])
    with pytest.raises(RequestError, match="must be a Model"):
        await client.generate(model_at(server, OPENAI), "Hi")
