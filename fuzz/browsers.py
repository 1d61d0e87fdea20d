"""A fuzz target for the bodies that browsers post, in both protocols."""

import json

from toolwire import Client, File, Image, Message, Request, ToolwireError, dumps, loads
from toolwire.providers import OpenAI
from toolwire.ui import AgUiStream, AiSdkStream
from toolwire.ui.posts import PostError

MODEL = OpenAI(api_key="dummy", base_url="http://localhost/v1").responses("scripted")


def check(data):
    """A body is refused with a 4xx, or gives a message that can be stored and names no address."""
    for protocol in (AiSdkStream, AgUiStream):
        try:
            post = protocol.read(data)
        except PostError as error:
            assert 400 <= error.status < 500
            continue
        assert all(type(approval.approved) is bool for approval in post.approvals)
        assert all(part.data for part in post.content if isinstance(part, Image | File))
        if post.message_id:
            message = Message.user(post.content)
            assert loads(dumps([message])) == [message]
            try:
                Client().prepare(MODEL, Request([message]))
            except ToolwireError as error:
                raise AssertionError("an accepted message must reach a model") from error


def seeds():
    text = {"type": "text", "text": "Hi"}
    file = {"type": "file", "url": "data:text/plain;base64,SGk=", "filename": "a.txt"}
    media = {"type": "document", "source": {"type": "data", "value": "JVBERi0="}, "metadata": {}}
    calls = [
        {
            "type": "tool-a",
            "state": "approval-responded",
            "approval": {"id": "a", "approved": True},
        },
        {"type": "tool-b", "toolCallId": "b", "state": "output-available", "output": {"n": 1}},
        {"type": "tool-c", "toolCallId": "c", "state": "output-error", "errorText": "No"},
    ]
    payload = {"approved": True, "reason": "So", "editedArgs": {"n": 1}}
    user = {"id": "m", "role": "user"}
    result = {"id": "r", "role": "tool", "toolCallId": "b", "content": "1", "error": "No"}
    bodies = [
        {"id": "c", "messages": [user | {"parts": [text, file]}], "messageId": "m", "trigger": ""},
        {"id": "c", "message": {"id": "a", "role": "assistant", "parts": calls}},
        {"threadId": "c", "runId": "r", "messages": [result, user | {"content": [text, media]}]},
        {
            "threadId": "c",
            "runId": "r",
            "messages": [user | {"content": "Hi"}],
            "resume": [{"interruptId": "a", "status": "resolved", "payload": payload}],
        },
    ]
    return [json.dumps(body).encode() for body in bodies]
