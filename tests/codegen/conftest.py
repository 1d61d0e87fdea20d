import fcntl
import os
from functools import cache

import pytest

from tests.codegen.support import SPECS, imported, run, serving


@pytest.fixture
async def server():
    async with serving() as server:
        yield server


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """A directory that all workers of one session share."""
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "generated"
    directory.mkdir(exist_ok=True)
    return directory


@pytest.fixture(scope="session")
def generated(workshop):
    """Gives the directory of a document's package, which is generated once in a session."""

    def generated(spec):
        out = workshop / spec.stem.replace("-", "_")
        with out.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not out.exists():
                assert run("generate", spec, "--out", out) == 0
        return out

    return generated


@pytest.fixture(scope="session")
def package(generated):
    return cache(lambda spec: imported(generated(spec)))


@pytest.fixture(scope="session")
def shop(package):
    return package(SPECS / "shop.yaml")


@pytest.fixture
async def client(shop, server):
    async with shop.Client(server.url, api_key="dummy-key-1234", max_retries=0) as client:
        yield client
