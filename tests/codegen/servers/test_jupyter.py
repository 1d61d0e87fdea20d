"""A real Jupyter Server, driven through a client generated from its Swagger 2 document."""

import os

import pytest

from tests.codegen.support import built

pytestmark = pytest.mark.servers

TOKEN = "dummy-token"


@pytest.fixture(scope="module")
def package(serve, port, tmp_path_factory):
    home = tmp_path_factory.mktemp("jupyter")
    command = ["jupyter-server", "--ip=127.0.0.1", f"--port={port}", "--allow-root"]
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "JUPYTER_TOKEN": TOKEN}
    with serve(command, f"/api/spec.yaml?token={TOKEN}", cwd=home, env=environment) as document:
        yield built(tmp_path_factory.mktemp("client"), document)


async def test_files_can_be_written_listed_and_deleted(package, port):
    async with package.Client(f"http://127.0.0.1:{port}", api_key=TOKEN) as api:
        await api.put_api_contents_by_path("a b", body={"type": "directory"})
        note = {"type": "file", "format": "text", "content": "é"}
        assert (await api.put_api_contents_by_path("a b/c.txt", body=note)).name == "c.txt"
        assert (await api.get_api_contents_by_path("a b/c.txt", content=1)).content == "é"
        await api.post_api_contents_by_path_checkpoints("a b/c.txt")
        assert len(await api.get_api_contents_by_path_checkpoints("a b/c.txt")) == 1
        await api.delete_api_contents_by_path("a b/c.txt")
        with pytest.raises(package.NotFoundError):
            await api.get_api_contents_by_path("a b/c.txt")
        assert (await api.get_api_status()).kernels == 0
