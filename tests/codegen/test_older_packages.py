"""Packages that users have generated: they still run, and regenerating keeps their names."""

import json
import shutil
from importlib import import_module
from uuid import UUID

import pytest
import yaml

from tests.codegen.support import SPECS, built, imported, keys, obj
from toolwire.errors import PaginationError
from toolwire.runtime import File, structure, unstructure
from toolwire.runtime.openapi import WatchEvent

TEXT, INTEGER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
USER = UUID(int=7)


def restored(sample, directory):
    """Put a stored package in `directory`/api, and return its document."""
    for path in (SPECS / sample).rglob("*.txt"):
        copy = directory / "api" / path.relative_to(SPECS / sample).with_suffix("")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    return yaml.safe_load((SPECS / sample / "spec.yaml").read_text())


async def check_second_format(api, server):
    job = api.models.Job(user_id=USER, key="s3cret", target=api.models.JobTargetHost(port=1))
    data = {"userId": str(USER), "key": "s3cret", "target": {"port": 1}}
    server.reply({"items": [data], "next": "b", "has_more": True})
    server.reply({"items": [], "has_more": False})
    server.reply(json.dumps({"type": "ADDED", "object": data}) + "\n")
    async with api.Client(server.url) as client:
        assert [one async for one in client.jobs.list_iter(page_size=1, timeout_=9)] == [job]
        async with client.jobs.list_stream(timeout=3) as events:
            assert [event async for event in events] == [WatchEvent("ADDED", job)]
        await client.attach("7", body={"file": File("a.txt", b"a")})
        tools = import_module(".tools", api.__name__).make_tools(client)
    assert [request.target for request in server.requests] == [
        "/jobs?pageSize=1",
        "/jobs?pageSize=1&cursor=b",
        "/jobs?timeout=3&watch=true",
        "/jobs/7",
    ]
    assert [tool.name for tool in tools] == ["attach", "jobs_list"]
    assert unstructure(job) == data and "s3cret" not in repr(job)


async def test_a_package_of_the_first_format_still_runs(tmp_path, server):
    restored("first_format", tmp_path)
    (tmp_path / "api/__init__.py").write_text("from .client import Client")
    server.reply({"id": 1})
    async with imported(tmp_path / "api").Client(server.url) as client:
        assert (await client.list_jobs_jobs_get(page_size=5)).id == 1
    assert server.last.target == "/jobs?pageSize=5"


async def test_a_package_of_the_first_format_keeps_every_name(tmp_path, server):
    spec = restored("first_format", tmp_path)
    operation = spec["paths"]["/jobs"]["get"]
    operation["parameters"].insert(0, {"name": "page_size", "in": "query", "schema": INTEGER})
    operation["responses"]["200"]["content"]["application/json"]["schema"]["oneOf"][:0] = [
        obj(id=FLAG)
    ]
    page = spec["components"]["schemas"]["Page_Job_"]["properties"]
    page["target"]["oneOf"].insert(0, obj(host=TEXT, queue=TEXT))
    page["owner"] = {"oneOf": [obj(team=TEXT), page["owner"]]}
    page["user_id"] = TEXT
    api = built(tmp_path, spec)
    async with api.Client(server.url) as client:
        await client.list_jobs_jobs_get(page_size=5)
    models = api.models
    assert server.last.target == "/jobs?pageSize=5"
    assert unstructure(models.Page_Job_(user_id="u")) == {"userId": "u"}
    assert list(keys(models.Page_Job_TargetHost)) == ["host", "port"]
    assert list(keys(models.Page_Job_TargetHostObject)) == ["host", "path"]
    assert list(keys(models.Page_Job_Owner)) == ["name"]
    assert structure({"id": "a"}, models.ListJobsJobsGetResponseId).id == "a"
    assert structure({"id": 1}, models.ListJobsJobsGetResponseIdObject).id == 1


async def test_a_package_of_the_second_format_still_runs(tmp_path, server):
    restored("second_format", tmp_path)
    await check_second_format(imported(tmp_path / "api"), server)


async def test_a_package_of_the_second_format_keeps_every_name(tmp_path, server):
    spec = restored("second_format", tmp_path)
    spec["paths"]["/jobs"]["get"]["parameters"] += [
        {"name": name, "in": "query", "schema": TEXT} for name in ("page_size", "marker")
    ]
    spec["paths"]["/jobs/{id}"]["put"]["tags"] = ["files"]
    job = spec["components"]["schemas"]["Job"]["properties"]
    job["user_id"] = TEXT
    job["target"]["oneOf"].insert(0, obj(host=TEXT, queue=TEXT))
    await check_second_format(built(tmp_path, spec), server)


async def test_an_older_iterator_ends_on_a_page_that_omits_its_list(tmp_path, server):
    restored("second_format", tmp_path)
    server.reply({"kind": "jobs"})
    server.reply({"error": "busy"})
    async with imported(tmp_path / "api").Client(server.url) as client:
        assert [job async for job in client.jobs.list_iter()] == []
        with pytest.raises(PaginationError):
            await anext(client.jobs.list_iter())
