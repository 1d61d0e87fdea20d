import pytest

from tests.protocols.messages.sample import model_for
from tests.protocols.messages.streams import streamed
from toolwire import (
    Message,
    Request,
    dumps,
    loads,
)


@pytest.fixture
def model(server):
    return model_for(server.url)


@pytest.fixture
def read(server, client, model):
    async def read(*events, request="Hello"):
        server.script(streamed(*events))
        return await client.generate(model, request)

    return read


@pytest.fixture
def resent(client, model):
    """The blocks in which a response goes back, after it is saved and loaded."""

    def resent(response):
        results = [Message.tool(call, "ok") for call in response.tool_calls]
        request = Request(loads(dumps([Message.user("Hello"), response.message, *results])))
        return client.prepare(model, request).body["messages"][1]["content"]

    return resent


@pytest.fixture
def ping():
    def ping() -> str:
        """Answers."""
        ping.runs += 1
        return "pong"

    ping.runs = 0
    return ping
