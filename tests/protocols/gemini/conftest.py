import pytest

from tests.protocols.gemini.sample import events, model_for
from toolwire.testing import RawReply


@pytest.fixture
def model(server):
    return model_for(server.url)


@pytest.fixture
def read(client, server, model):
    """Streams these payloads, and gives the response."""

    async def read(*payloads):
        server.script(RawReply(events(*payloads)))
        return await client.generate(model, "Hello")

    return read
