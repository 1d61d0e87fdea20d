"""Methods grouped by tag."""

import sys
from datetime import date
from importlib import import_module

import pytest

from tests.codegen.support import built, check_with_ruff_and_mypy, content, document, obj, ref
from toolwire import ToolCall, dispatch
from toolwire.runtime.openapi import raw

DAY = {"type": "string", "format": "date"}
ISSUES = {"type": "array", "items": ref("Issue")}
PAGE = {"name": "page", "in": "query", "schema": {"type": "integer", "default": 1}}
DATE = {"name": "date", "in": "query", "schema": DAY}


def get(name, *tags, reply=ISSUES, parameters=()):
    operation = {"operationId": name, "tags": tags, "parameters": parameters}
    return {f"/{name}": {"get": operation | {"responses": {"200": content(reply)}}}}


PATHS = (
    get("issues/list", "issues", parameters=[PAGE])
    | get("issues/create", "issues", "admin")
    | get("getIssueComment", "issues")
    | get("issues/date", "issues", reply=DAY, parameters=[DATE])
    | get("listModels", "Models")
    | get("count", "class")
    | get("ping")
    | get("pingAll", "ping")
)


def spec(paths):
    tags = [{"name": "issues", "description": "Things to do."}]
    return document({"Issue": obj(title={"type": "string"})}, paths, tags=tags)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("groups")


@pytest.fixture(scope="module")
def package(directory):
    return built(directory, spec(PATHS), "--group-by-tag", "--tools", "--rich-formats")


def methods(group):
    return {name for name in vars(type(group)) if not name.startswith("_")}


def test_a_group_is_imported_when_it_is_first_used(tmp_path):
    package = built(tmp_path, spec(PATHS), "--group-by-tag")
    client, prefix = package.Client(), f"{package.__name__}.groups."
    assert not [name for name in sys.modules if name.startswith(prefix)]
    assert client.issues is client.issues
    assert [name for name in sys.modules if name.startswith(prefix)] == [f"{prefix}issues"]


def test_names_lose_their_groups_name(package):
    client = package.Client()
    assert methods(client) == {"issues", "models", "class_", "ping", "ping_"}
    assert methods(client.issues) == {"list", "list_iter", "create", "get_comment", "date"}
    assert (methods(client.models), methods(client.ping_)) == ({"list"}, {"all"})
    assert client.issues.__doc__ == "Things to do."
    assert "use `list_iter`" in client.issues.list.__doc__


async def test_a_grouped_method_does_all_that_a_clients_own_does(package, server):
    tools = import_module(f"{package.__name__}.tools")
    issue = package.models.Issue(title="a")
    for reply in [*[[{"title": "a"}]] * 5, [], '"2026-01-02"']:
        server.reply(reply)
    async with package.Client(server.url, api_key="key") as client:
        assert await client.ping() == await client.issues.create() == [issue]
        assert (await raw(client.models.list)).parse() == [issue]
        [tool] = tools.make_tools(client, "issues.create", "issues_create")
        result = await dispatch([tool], ToolCall("1", "issues_create", {}))
        assert result.text == '[{"title":"a"}]'
        assert [found async for found in client.issues.list_iter()] == [issue]
        assert await client.issues.date(date=date(2026, 1, 1)) == date(2026, 1, 2)
    assert server.last.target == "/issues/date?date=2026-01-01"
    assert server.last.headers["authorization"] == "Bearer key"


def test_the_output_passes_the_checkers(package, directory):
    check_with_ruff_and_mypy(directory, "api")


async def test_additions_move_no_method_and_a_dropped_group_goes(tmp_path, server):
    built(tmp_path, spec(PATHS), "--group-by-tag")
    paths = get("create", "issues") | PATHS | get("issues/create", "first", "issues")
    del paths["/count"]
    async with built(tmp_path, spec(paths)).Client(server.url) as client:
        await client.issues.create()
    assert server.last.target == "/issues/create"
    assert not (tmp_path / "api/groups/class_.py").exists()


def test_names_that_would_clash_in_a_group_stay_whole(tmp_path):
    def names(*operations):
        paths = {f"/{one}": {"get": {"operationId": one, "tags": ["Flows"]}} for one in operations}
        group = built(tmp_path, document(paths=paths), "--group-by-tag").Client().flows
        return {name for name in dir(group) if name[0] != "_"}

    first = ["read_flow", "read_flows", "count_flows"]
    assert names(*first) == {"read_flow", "read_flows", "count"}
    assert names("count_flow", *first) == {"read_flow", "read_flows", "count", "count_flow"}


def test_a_method_stays_in_its_group_when_its_tag_changes(tmp_path):
    before = get("read", "issues") | get("count", "stats") | get("ping", "stats")
    built(tmp_path, spec(before), "--group-by-tag")
    after = get("read", "Issues") | get("add", "Issues") | get("count", "reports") | get("ping")
    client = built(tmp_path, spec(after)).Client()
    assert methods(client) == {"issues", "stats"}
    assert (methods(client.issues), methods(client.stats)) == ({"read", "add"}, {"count", "ping"})
