"""Which of an operation's declared replies a body is read as."""

import pytest

from tests.codegen.support import built, document, obj


@pytest.mark.parametrize("version", [1, 2])
async def test_the_exact_media_type_wins_over_one_with_other_parameters(tmp_path, server, version):
    versions = {
        f"application/json; version={n}": {"schema": obj(**{f"v{n}": {"type": "string"}})}
        for n in (1, 2)
    }
    operation = {"operationId": "show", "responses": {"200": {"content": versions}}}
    api = built(tmp_path, document(paths={"/show": {"get": operation}}))
    server.reply(f'{{"v{version}": "a"}}', content_type=f"application/json; version={version}")
    async with api.Client(server.url) as client:
        assert getattr(await client.show(), f"v{version}") == "a"
