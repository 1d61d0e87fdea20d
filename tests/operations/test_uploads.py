"""`Client.upload`, its references, and the scripted file APIs."""

import asyncio
import io
import json
import time

import pytest
from attrs import evolve

import toolwire as tw
from tests.support.reference import json_lines
from toolwire import providers
from toolwire.operations import files
from toolwire.testing import ErrorReply, RawReply, ScriptedServer

PDF = tw.File(b"%PDF-1.4\r\n\x00\xff\n--\r", filename="résumé.pdf")
PROTOCOLS = ["responses", "chat", "messages", "gemini"]


def about(file):
    return tw.Request([tw.Message.user("Read.", file)])


@pytest.fixture
async def server():
    async with ScriptedServer(default="ok") as server:
        yield server


@pytest.fixture
async def client():
    async with tw.Client() as client:
        yield client


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_file_is_uploaded_stored_sent_and_deleted(client, server, protocol):
    model = server.model(protocol)
    file = await client.upload(model, PDF)
    [held] = server.files.values()
    assert (held.data, held.name, held.media_type) == (PDF.data, PDF.filename, "application/pdf")
    assert (file.data, file.filename, file.upload.provider) == (
        None,
        PDF.filename,
        model.provider.name,
    )
    assert b"".join([c async for c in files.download(client._sender, model, held.id)]) == PDF.data

    messages = tw.loads(tw.dumps(about(file).messages))
    assert messages[0].parts[1] == file
    await client.generate(model, tw.Request(messages))
    assert file.file_id.encode() in server.requests[-1].body

    await client.delete_upload(model, file)
    await client.delete_upload(model, file)
    assert not server.files
    with pytest.raises(tw.ProviderError, match="upload it again"):
        await client.generate(model, about(file))


@pytest.mark.parametrize("protocol", ["responses", "gemini"])
async def test_a_path_is_streamed(client, server, protocol, tmp_path):
    data = bytes(range(256)) * 20_000
    (path := tmp_path / "scan.png").write_bytes(data)
    image = await client.upload(server.model(protocol), path)
    assert isinstance(image, tw.Image) and image.media_type == "image/png"
    assert [file.data for file in server.files.values()] == [data]


@pytest.mark.parametrize("protocol", ["responses", "messages"])
async def test_a_lifetime_can_be_chosen(client, server, protocol):
    file = await client.upload(server.model(protocol), PDF, expires_in=3600)
    assert file.upload.expires_at == pytest.approx(time.time() + 3600, abs=120)


async def test_it_waits_until_the_file_is_usable(client, server):
    server.files.polls = 2
    await client.upload(server.model("gemini"), PDF)
    assert [request.method for request in server.requests] == ["POST", "POST", "GET", "GET"]


async def test_a_file_that_nobody_will_get_a_reference_to_is_deleted(client, server):
    server.files.polls = 10_000
    task = asyncio.create_task(client.upload(server.model("gemini"), PDF))
    await server.received(3)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert not server.files

    server.script(RawReply('{"id": "f", "status": "error", "status_details": "Encrypted."}'))
    with pytest.raises(tw.ProviderError, match="Encrypted"):
        await client.upload(server.model(), PDF)
    assert server.requests[-1].method == "DELETE"


async def test_an_upload_is_repeated_only_if_it_was_turned_away(client, server):
    server.script(ErrorReply(429, headers={"retry-after": "0"}))
    await client.upload(server.model(), PDF)
    assert [file.data for file in server.files.values()] == [PDF.data]
    server.script(ErrorReply(504))
    with pytest.raises(tw.ServerError):
        await client.upload(server.model(), PDF)


async def test_a_reference_goes_only_to_its_provider(client, server):
    file, other = await client.upload(server.model(), PDF), server.model("messages")
    with pytest.raises(tw.RequestError, match="uploaded to openai"):
        client.prepare(other, about(file))
    with pytest.raises(tw.RequestError, match="is at openai"):
        await client.delete_upload(other, file)
    later = tw.Request([*about(file).messages, tw.Message.assistant("Done."), "Thanks."])
    prepared = client.prepare(other, later)
    assert file.file_id not in json.dumps(prepared.body) and "uploaded" in prepared.warnings[0]


async def test_deleting_at_another_account_does_not_look_like_success(client, server):
    file = await client.upload(server.model("messages"), PDF)
    assert "account" not in tw.to_json(file, public=True)["upload"]
    async with ScriptedServer() as elsewhere:
        other = providers.Anthropic(api_key="other", base_url=elsewhere.url).model("m")
        with pytest.raises(tw.RequestError, match="may still be there"):
            await client.delete_upload(other, file)
    await client.delete_upload(
        providers.Anthropic(api_key="new", base_url=server.url).model("m"), file
    )
    assert not server.files


async def test_a_stored_run_keeps_its_reference_and_moves_on_without_it(client, server):
    file = await client.upload(server.model(), PDF)
    run = client.run(server.model(), about(file))
    await run.result()
    state = tw.RunState.loads(run.state.dumps())
    result = await client.run(
        tw.Agent(server.model("gemini"), tw.Request([])), "More.", state=state
    ).result()
    assert result.messages[0].parts[1] == file
    assert b"uploaded to openai" in server.requests[-1].body


async def test_a_reference_that_expires_between_requests(client, server, monkeypatch):
    model = server.model("gemini")
    file = await client.upload(model, PDF)
    later = tw.Request([*about(file).messages, tw.Message.assistant("Done."), "Thanks."])
    assert file.file_id in json.dumps(client.prepare(model, later).body)
    monkeypatch.setattr(time, "time", lambda: file.upload.expires_at + 1)
    assert "has expired" in json.dumps(client.prepare(model, later).body)
    with pytest.raises(tw.RequestError, match="upload it again"):
        client.prepare(model, about(file))


async def test_mistakes_are_refused_before_anything_is_sent(client, server, tmp_path):
    with (huge := tmp_path / "huge.pdf").open("wb") as sparse:
        sparse.truncate(513 * 2**20)
    for model, file, says in [
        (server.model(), "notes.pdf", "file must be"),
        (server.model(), tw.File(url="https://example.com/a.pdf"), "not a URL"),
        (server.model(), evolve(PDF, data=b""), "is empty"),
        (server.model(), tmp_path / "absent.pdf", "not a file"),
        (server.model(), tmp_path / "notes", "Cannot tell the format"),
        (server.model(), huge, "openai takes"),
        (server.model("converse"), PDF, "cannot upload to bedrock"),
    ]:
        with pytest.raises(tw.RequestError, match=says):
            await client.upload(model, file)
    assert not server.requests


# Vendors' SDKs against the scripted endpoints


async def test_openais_sdk(server):
    from openai import AsyncOpenAI, NotFoundError

    async with AsyncOpenAI(api_key="k", base_url=server.url) as sdk:
        made = await sdk.files.create(file=("a.pdf", PDF.data), purpose="user_data")
        assert (await sdk.files.wait_for_processing(made.id)).bytes == len(PDF.data)
        assert [file.id async for file in sdk.files.list()] == [made.id]
        assert (await sdk.files.content(made.id)).content == PDF.data
        assert (await sdk.files.delete(made.id)).deleted
        with pytest.raises(NotFoundError):
            await sdk.files.retrieve(made.id)


async def test_anthropics_sdk(server):
    from anthropic import AsyncAnthropic

    async with AsyncAnthropic(api_key="k", base_url=server.url.removesuffix("/v1")) as sdk:
        made = await sdk.files.upload(file=("a.pdf", PDF.data), expires_in_seconds=3600)
        assert (await sdk.files.retrieve_metadata(made.id)).expires_at > made.created_at
        assert [file.id async for file in sdk.files.list()] == [made.id]
        assert await (await sdk.files.download(made.id)).read() == PDF.data
        assert (await sdk.files.delete(made.id)).type == "file_deleted"


async def test_googles_sdk(server):
    from google import genai

    data = bytes(9 * 2**20)  # It sends this in two chunks.

    def use():
        options = {"base_url": server.url.removesuffix("/v1")}
        with genai.Client(api_key="k", http_options=options) as sdk:
            made = sdk.files.upload(file=io.BytesIO(data), config={"mime_type": "video/mp4"})
            assert sdk.files.get(name=made.name).size_bytes == len(data)
            assert [file.name for file in sdk.files.list()] == [made.name]
            assert sdk.files.download(file=made.name) == data
            sdk.files.delete(name=made.name)

    await asyncio.to_thread(use)
    assert not server.files


# Recorded flows


async def test_recorded_uploads_replay(client):
    flows = [flow for flow in json_lines("batches/recordings.jsonl") if flow["operation"] == "file"]
    assert len(flows) == 16
    for flow in flows:
        exchanges = [e for e in flow["exchanges"] if "/files" in e["request"]["url"]]
        exchanges = [e for e in exchanges if "vector_stores" not in e["request"]["url"]]
        async with ScriptedServer(*map(_recorded_reply, exchanges)) as server:
            origin = server.url.removesuffix("/v1")
            version = "/v1beta" if flow["provider"] == "google" else "/v1"
            model = providers.model(f"{flow['provider']}:m", api_key="k", base_url=origin + version)
            file = await client.upload(model, PDF)
            if exchanges[-1]["request"]["method"] == "DELETE":
                await client.delete_upload(model, file)
        assert file.file_id in json.dumps([e["response"] for e in exchanges])
        assert (file.upload.expires_at is not None) == (flow["provider"] == "google")
        for sent, exchange in zip(server.requests, exchanges, strict=True):
            recorded = exchange["request"]
            path = "/" + recorded["url"].split("/", 3)[3].partition("?")[0]
            assert (sent.method, sent.path) == (recorded["method"], path)
            for name in ("x-goog-upload-command", "x-goog-upload-protocol", "x-goog-upload-offset"):
                assert sent.headers.get(name) == recorded["headers"].get(name)
            for part in (recorded["body"] or {}).get("form", ()):
                assert f'name="{part["name"]}"'.encode() in sent.body


def _recorded_reply(exchange):
    response = exchange["response"]
    body = json.dumps(response["body"]["json"]) if response["body"] else ""
    return RawReply(body, status=response["status"], headers=response["headers"])
