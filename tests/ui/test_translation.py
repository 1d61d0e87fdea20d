"""The translation by itself, as a user of another framework has it."""

import json
import subprocess
import sys

import pytest

from fuzz import browsers
from tests.support.recordings import body_of, recordings
from tests.ui.support import calling, chunks_of, text_of
from toolwire import (
    Client,
    Image,
    Message,
    Request,
    Response,
    ResponseDone,
    TextDelta,
    Tool,
    ToolCall,
    ToolCallStarted,
    ToolResult,
    ToolResultReady,
    ToolwireError,
)
from toolwire.runs import MessagesAdded, TurnEnded
from toolwire.testing import RawReply
from toolwire.ui import AgUiStream, AiSdkStream, Transcript

ASKED = MessagesAdded((Message.system("SECRET"), Message.user("Hi")), "m1")
PICTURE = Image(b"GIF89a")


def done(*parts):
    return ResponseDone(Response(message=Message.assistant(*parts)))


async def test_a_run_that_is_not_stored(client, server):
    async def draw() -> list:
        return ["Here.", PICTURE]

    server.script(calling("draw"), "Drawn.")
    stream = AiSdkStream(Transcript())
    body = stream.start()
    async with client.run(server.model(), Request("Hi", tools=[Tool.make(draw)])) as run:
        async for event in run:
            body += stream.feed(event)
        body += stream.feed(TurnEnded((await run.result()).stop_reason))
    chunks = chunks_of(body)
    [output] = [chunk["output"] for chunk in chunks if "output" in chunk]
    assert output == {
        "text": "Here.",
        "files": [{"mediaType": "image/gif", "url": PICTURE.data_url()}],
    }
    assert (text_of(chunks), chunks[-1]["finishReason"], stream.closed) == ("Drawn.", "stop", True)
    assert stream.feed(TextDelta("Late")) + stream.fail() == b""


@pytest.mark.parametrize("protocol", [AiSdkStream, AgUiStream])
def test_a_models_image_is_shown_and_system_text_is_not(protocol):
    reply = done("See.", PICTURE, Image(file_id="SECRET"), Image(url="gs://SECRET/a.png"))
    shown = json.dumps(protocol.messages(Transcript([ASKED, reply, TurnEnded("done")])))
    assert PICTURE.data_url() in shown and "SECRET" not in shown


@pytest.mark.parametrize(("whole", "resets"), [("One two", 0), ("Other", 1)])
def test_the_whole_reply_corrects_its_deltas(whole, resets):
    stream = AiSdkStream(transcript := Transcript([ASKED]))
    chunks = chunks_of(stream.start() + stream.feed(TextDelta("One")) + stream.feed(done(whole)))
    assert chunks.count({"type": "reset-step"}) == resets
    assert stream.messages(transcript) == stream.messages(Transcript([ASKED, done(whole)]))


def test_how_deltas_split_a_reply_changes_no_other_id():
    call = ToolCall("c", "lookup", {})
    deltas = [TextDelta("One"), ToolCallStarted("c", "lookup"), TextDelta(" two")]
    rest = [done("One two", call), ToolResultReady(call, ToolResult("c", "lookup", "")), done("So")]
    live, reloaded = Transcript([ASKED, *deltas, *rest]), Transcript([ASKED, *rest])
    assert AgUiStream.messages(live) == AgUiStream.messages(reloaded)


def test_a_message_that_is_added_during_a_reply_comes_before_it():
    ending = [MessagesAdded((Message.user("Also"),)), done("Reply"), TurnEnded("done")]
    live, reloaded = Transcript([ASKED, TextDelta("Re"), *ending]), Transcript([ASKED, *ending])
    assert AiSdkStream.messages(live) == AiSdkStream.messages(reloaded)
    assert [m["content"] for m in AgUiStream.messages(live)] == ["Hi", "Also", "Reply"]


@pytest.mark.parametrize(
    ("name", "protocol"),
    [
        ("openai-responses", "responses"),
        ("openai-chat", "chat"),
        ("anthropic-messages", "messages"),
        ("gemini", "gemini"),
        ("bedrock-converse", "converse"),
    ],
)
async def test_real_streams_look_the_same_after_a_reload(server, name, protocol):
    """And none is retracted, which version 6 of the AI SDK would fail on."""
    compared, different = 0, []
    async with Client(max_retries=0) as client:
        for recording in (one for one in recordings(name) if one["stream"]):
            recorded = recording["response"]
            server.script(RawReply(body_of(recording), recorded["status"], recorded["headers"]))
            try:
                async with client.stream(server.model(protocol), "Hi") as reply:
                    events = [event async for event in reply]
            except ToolwireError:
                continue
            stream = AiSdkStream(live := Transcript([ASKED]))
            chunks = chunks_of(b"".join(map(stream.feed, events)))
            is_same = stream.messages(live) == stream.messages(Transcript([ASKED, events[-1]]))
            if not is_same or {"type": "reset-step"} in chunks:
                different.append(recording["id"])
            compared += 1
    assert (compared > 10, different) == (True, [])


def test_the_fuzz_target_accepts_its_seeds():
    for seed, protocol in zip(browsers.seeds(), [AiSdkStream] * 2 + [AgUiStream] * 2, strict=True):
        browsers.check(seed)
        assert protocol.read(seed).chat == "c"


def test_the_translation_needs_no_extra():
    program = """
import sys
sys.modules["starlette"] = None
from toolwire.ui import AgUiStream, AiSdkStream, Transcript
from toolwire.ui import chat_app
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "line 5" in done.stderr and "Install toolwire[ui]" in done.stderr
