import pytest

from tests.runs.engines import name, runs, serve, site, start  # noqa: F401
from tests.support.servers import address, s3  # noqa: F401


@pytest.fixture
def engine():
    return "temporal"
