import pytest

from tests.embeddings.hosts import answer
from toolwire.testing import ScriptedServer


@pytest.fixture
async def server():
    async with ScriptedServer(default=answer) as server:
        yield server
