"""The server that `make test-live` starts, or the one that the environment names."""

import os

import pytest

from toolwire import providers


@pytest.fixture
def protocol():
    """Parametrize a test over this name to change the protocol of its `live_model`."""
    return "responses"


@pytest.fixture
def live_model(protocol):
    url, name = os.environ.get("TOOLWIRE_LIVE_URL"), os.environ.get("TOOLWIRE_LIVE_MODEL")
    if not (url and name):
        pytest.fail(
            "Run `make test-live`, or set both TOOLWIRE_LIVE_URL and TOOLWIRE_LIVE_MODEL.",
            pytrace=False,
        )
    settings = {"base_url": url, "api_key": os.environ.get("TOOLWIRE_LIVE_KEY", "unused")}
    if protocol == "messages":
        return providers.Anthropic(**settings).model(name)
    return getattr(providers.OpenAICompatible(**settings), protocol)(name)
