"""A real Prefect server, whose lists page in the body of a POST."""

import os

import pytest

from tests.codegen.support import built

pytestmark = pytest.mark.servers

NAMES = [f"flow {number:02}" for number in range(12)]
SETTINGS = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_API_DEFAULT_LIMIT": "5",
}


@pytest.fixture(scope="module")
def package(serve, port, tmp_path_factory):
    home = tmp_path_factory.mktemp("prefect")
    command = ["prefect", "server", "start", "--host=127.0.0.1", f"--port={port}", "--no-services"]
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], **SETTINGS}
    with serve(command, "/api/openapi.json", cwd=home, env=environment) as document:
        yield built(tmp_path_factory.mktemp("client"), document, "--group-by-tag", "--rich-formats")


@pytest.fixture
async def api(package, port):
    async with package.Client(f"http://127.0.0.1:{port}/api") as api:
        yield api


async def test_paging_by_offset_and_by_number(api):
    for name in NAMES:
        await api.flows.create(body={"name": name})
    by_name = {"sort": "NAME_ASC"}
    assert [flow.name async for flow in api.flows.read_flows_iter(body=by_name)] == NAMES
    assert [flow.name async for flow in api.flows.paginate_iter(body=by_name)] == NAMES


async def test_conflicts_and_missing_things(package, api):
    variable = await api.variables.create(body={"name": "one", "value": 1})
    with pytest.raises(package.ConflictError):
        await api.variables.create(body={"name": "one", "value": 2})
    await api.variables.delete(variable.id)
    with pytest.raises(package.NotFoundError):
        await api.variables.read_variable(variable.id)


def test_no_method_is_numbered(package, api):
    groups = [getattr(api, name) for name in vars(package.Client) if name[0] != "_"]
    assert [name for group in groups for name in dir(group) if "_2" in name] == []
