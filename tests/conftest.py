import os

import pytest
from hypothesis import HealthCheck, settings

from toolwire import Backoff, Client
from toolwire.testing import ScriptedServer

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")

_AMBIENT = [
    "_API_KEY",
    "_API_TOKEN",
    "_AUTH_TOKEN",
    "_BASE_URL",
    "_PROXY",
    "ANTHROPIC_",
    "AWS_",
    "AZURE_",
    "CLOUDFLARE_",
    "CLOUD_ML_",
    "GOOGLE_",
    "GROQ_",
    "OLLAMA_",
    "OPENAI_",
    "OTEL_",
]


@pytest.fixture(autouse=True)
def isolated_environment(monkeypatch):
    """No test finds the developer's keys, proxies or cloud credentials."""
    for name in list(os.environ):
        if any(mark in name.upper() for mark in _AMBIENT) and not name.startswith("TOOLWIRE_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", os.devnull)  # It then looks no further.
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")


@pytest.fixture
async def server():
    async with ScriptedServer() as server:
        yield server


@pytest.fixture
async def client():
    """A client with the default retries, but no waiting between them."""
    async with Client(backoff=Backoff(first=0.001)) as client:
        yield client
