import aiohttp
import openai
import pytest

from toolwire.testing import ScriptedServer


@pytest.fixture
async def server():
    async with ScriptedServer() as server:
        yield server


@pytest.fixture
async def http(server):
    """A plain HTTP session whose relative URLs go to the server."""
    async with aiohttp.ClientSession(server.url + "/") as session:
        yield session


@pytest.fixture
async def official(server):
    async with openai.AsyncOpenAI(api_key="dummy", base_url=server.url, max_retries=0) as client:
        yield client
