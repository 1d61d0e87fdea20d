"""Fixtures for real servers, each started when a test marked `durable` first needs it."""

import os

import pytest


@pytest.fixture(scope="session")
def address():
    """Temporal's."""
    from scripts.durable import temporal_server

    with temporal_server() as address:
        yield address


@pytest.fixture(scope="session")
def postgres():
    from scripts.durable import postgres_server

    with postgres_server(fsync=False) as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    from scripts.durable import s3_server

    if not os.environ.get("TOOLWIRE_S3"):
        pytest.skip("Needs ARGS=--s3.")
    with s3_server() as endpoint:
        yield endpoint
