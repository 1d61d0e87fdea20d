import pytest

from tests.protocols.chat.sample import model_for
from toolwire import Client, Message, Request, dumps, loads
from toolwire.testing import RawReply


@pytest.fixture
def model(server):
    return model_for(server.url)


@pytest.fixture
async def read(server, model):
    """The response that a body gives."""
    async with Client(max_retries=0) as client:

        async def read(body, model=model):
            server.script(RawReply(body))
            return await client.generate(model, "Hi")

        yield read


@pytest.fixture
def sent_back(client, model):
    """The assistant's turn that a response becomes, once it has been saved and loaded."""

    def sent_back(response, model=model):
        results = [Message.tool(call, "done") for call in response.tool_calls]
        history = loads(dumps([Message.user("Hi"), response.message, *results]))
        return client.prepare(model, Request(history)).body["messages"][1]

    return sent_back
