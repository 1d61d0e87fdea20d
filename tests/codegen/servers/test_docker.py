"""Docker's document, which is Swagger 2. No daemon is called."""

import pytest

from tests.codegen.servers.converted import check_against_converted
from tests.support.reference import reference

pytestmark = pytest.mark.servers


async def test_its_client_sends_what_the_converted_documents_does(tmp_path):
    document = reference("api-documents/docker-engine.yaml")
    assert await check_against_converted(document, tmp_path) >= 108
