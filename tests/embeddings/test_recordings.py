"""Real exchanges: each reply gives its expected values, and our request has the recorded form."""

import re
from urllib.parse import unquote

import pytest

from tests.embeddings.hosts import model_at, texts_in
from tests.embeddings.test_requests import found
from tests.support import discovery, vendor
from tests.support.reference import json_lines
from toolwire import ProviderError
from toolwire.testing import RawReply

DIMENSIONS = ("dimensions", "outputDimensionality", "output_dimension", "embeddingDimension")
TASKS = ("taskType", "task_type", "input_type", "embeddingPurpose")
# Other clients' own choices. `model` and `input` are compared apart, or are in the path.
OPTIONAL = {"normalize", "truncate", "truncationMode", "encoding_format", "input", "inline_data"}
OPTIONAL |= {"autoTruncate"}


def essentials(node):
    if isinstance(node, list):
        return [kept for item in node if (kept := essentials(item)) != {}]
    if isinstance(node, dict):
        kept = {key: essentials(value) for key, value in node.items() if key not in OPTIONAL}
        return {key: value for key, value in kept.items() if value != {}}
    return node


def violations(body):
    if "input" in body:
        return vendor.violations("openai-2026-08-21.json", "CreateEmbeddingRequest", body)
    if "requests" in body:
        return discovery.violations("gemini-2026-07-17.json", "BatchEmbedContentsRequest", body)
    return []


async def test_every_recorded_embedding(server, client):
    recordings = [r for r in json_lines("operations/recordings.jsonl") if r["operation"] == "embed"]
    assert len(recordings) == 56  # tests/operations/test_operations.py has the rest.
    for recording in recordings:
        url, body = unquote(recording["request"]["url"]), recording["request"]["body"]
        response, expected = recording["response"], recording["expected"]
        named = re.search(r"/models/(.+):\w+$|/model/(.+)/invoke$", url)
        id = named[named.lastindex] if named else body["model"]
        settings = body.get("singleEmbeddingParams", body)
        server.script(RawReply(response["body"], response["status"], response["headers"]))
        call = client.embed(
            model_at(server, f"{recording['provider']}:{id}"),
            texts_in(body),
            dimensions=next(filter(None, (found(settings, key) for key in DIMENSIONS)), None),
            task=next(filter(None, (found(settings, key) for key in TASKS)), None),
        )
        if "error" in expected:
            with pytest.raises(ProviderError) as caught:
                await call
            assert caught.value.status == expected["error"]["status"]
        else:
            vectors = (await call).vectors
            assert [len(vector) for vector in vectors] == expected["dimensions"]
            assert [vector[0] for vector in vectors] == pytest.approx(expected["first"], abs=1e-6)
        sent = server.requests[-1]
        assert url.endswith(unquote(sent.path).removeprefix("/v1")), recording["id"]
        assert (essentials(sent.json), texts_in(sent.json)) == (essentials(body), texts_in(body))
        assert violations(sent.json) == []
