"""The vendors' own SDKs drive the scripted batch APIs."""

import io
import json

import anthropic
import openai
import pytest
from google import genai

from toolwire.testing import ErrorReply

MESSAGES = [{"role": "user", "content": "Hi"}]


@pytest.fixture(autouse=True)
def script(server):
    server.script("One.", ErrorReply(400, "Bad."))


def jsonl(lines):
    return "\n".join(map(json.dumps, lines)).encode()


async def test_openai(server, official):
    body, url = {"model": "m", "messages": MESSAGES}, "/v1/chat/completions"
    lines = [{"custom_id": id, "method": "POST", "url": url, "body": body} for id in "ab"]
    file = await official.files.create(file=("in.jsonl", jsonl(lines)), purpose="batch")
    settings = {"input_file_id": file.id, "endpoint": url, "completion_window": "24h"}
    batch = await official.batches.create(**settings)
    assert (await official.batches.retrieve(batch.id)).status == "in_progress"
    batch = await official.batches.retrieve(batch.id)
    type(batch).model_validate(batch.model_dump())
    assert (batch.status, batch.request_counts.failed) == ("completed", 1)
    done = (await official.files.content(batch.output_file_id)).json()
    failed = (await official.files.content(batch.error_file_id)).json()
    assert done["response"]["body"]["choices"][0]["message"]["content"] == "One."
    assert (failed["custom_id"], failed["response"]["status_code"]) == ("b", 400)
    other = await official.batches.create(**settings)
    assert (await official.batches.cancel(other.id)).status == "cancelling"
    assert (await official.batches.retrieve(other.id)).status == "cancelled"
    assert [b.id async for b in official.batches.list(limit=1)] == [other.id, batch.id]
    await official.files.delete(file.id)
    with pytest.raises(openai.BadRequestError):
        await official.batches.create(**settings)


async def test_anthropic(server):
    params = {"model": "m", "max_tokens": 9, "messages": MESSAGES}
    requests = [{"custom_id": id, "params": params} for id in "ab"]
    async with anthropic.AsyncAnthropic(api_key="k", base_url=server.url[:-3]) as sdk:
        batches = sdk.messages.batches
        batch = await batches.create(requests=requests)
        assert (await batches.retrieve(batch.id)).processing_status == "in_progress"
        batch = await batches.retrieve(batch.id)
        type(batch).model_validate(batch.model_dump())
        results = {line.custom_id: line.result async for line in await batches.results(batch.id)}
        assert results["a"].message.content[0].text == "One."
        assert results["b"].error.error.type == "invalid_request_error"
        other = await batches.create(requests=requests)
        assert (await batches.cancel(other.id)).processing_status == "canceling"
        assert (await batches.retrieve(other.id)).request_counts.canceled == 2
        assert [b.id async for b in batches.list(limit=1)] == [other.id, batch.id]
        await batches.delete(other.id)
        assert [*server.batches] == [batch.id]
        with pytest.raises(anthropic.BadRequestError):
            await batches.create(requests=requests * 2)


@pytest.mark.parametrize("inline", [True, False])
async def test_google(server, inline):
    options = {"base_url": server.url[:-3]}
    request = {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}
    async with genai.Client(api_key="k", http_options=options).aio as sdk:
        source = [request | {"metadata": {"id": id}} for id in "ab"]
        if not inline:
            content = io.BytesIO(jsonl({"key": id, "request": request} for id in "ab"))
            config = {"mime_type": "application/jsonl", "display_name": "in.jsonl"}
            source = (await sdk.files.upload(file=content, config=config)).name
        job = await sdk.batches.create(model="gemini-2.5-flash", src=source)
        assert (await sdk.batches.get(name=job.name)).state.name == "JOB_STATE_RUNNING"
        job = await sdk.batches.get(name=job.name)
        assert job.state.name == "JOB_STATE_SUCCEEDED"
        if inline:
            results = {result.metadata["id"]: result for result in job.dest.inlined_responses}
            assert (results["a"].response.text, results["b"].error.code) == ("One.", 3)
        else:
            lines = (await sdk.files.download(file=job.dest.file_name)).splitlines()
            assert [[*json.loads(line)] for line in lines] == [
                ["key", "error"],
                ["key", "response"],
            ]
        other = await sdk.batches.create(model="gemini-2.5-flash", src=source)
        await sdk.batches.cancel(name=other.name)
        assert (await sdk.batches.get(name=other.name)).state.name == "JOB_STATE_CANCELLED"
        listed = await sdk.batches.list(config={"page_size": 1})
        assert [found.name async for found in listed] == [other.name, job.name]


@pytest.mark.parametrize("inline", [True, False])
async def test_mistral(server, inline):
    mistral = pytest.importorskip("mistralai.client", reason="the Makefile installs mistralai")
    lines = [{"custom_id": id, "body": {"messages": MESSAGES}} for id in "ab"]
    async with mistral.Mistral(api_key="k", server_url=server.url[:-3]) as sdk:
        jobs, settings = sdk.batch.jobs, {"model": "m", "endpoint": "/v1/chat/completions"}
        if inline:
            settings["requests"] = lines
        else:
            file = {"file_name": "in.jsonl", "content": jsonl(lines)}
            settings["input_files"] = [
                (await sdk.files.upload_async(file=file, purpose="batch")).id
            ]
        job = await jobs.create_async(**settings)
        assert (await jobs.get_async(job_id=job.id)).status == "RUNNING"
        job = await jobs.get_async(job_id=job.id, inline=True)
        assert (job.status, job.failed_requests, len(job.outputs)) == ("SUCCESS", 1, 2)
        download = await sdk.files.download_async(file_id=job.output_file)
        assert json.loads(await download.aread())["custom_id"] == "a"
        other = await jobs.create_async(**settings)
        assert (await jobs.cancel_async(job_id=other.id)).status == "CANCELLATION_REQUESTED"
        assert [found.id for found in (await jobs.list_async(page=1, page_size=1)).data] == [job.id]
