"""A real Gitea, driven through a client generated from the Swagger 2 document that it serves."""

import asyncio
import base64
import inspect
import os
import random
import re
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import pytest

from tests.codegen.servers.converted import check_against_converted
from tests.codegen.support import built, save
from toolwire import errors
from toolwire.runtime.openapi import download, raw

pytestmark = pytest.mark.servers

USER, PASSWORD = "tester", "dummy-password"
# Gitea refuses to run as root.
ACCOUNT = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
SETTINGS = """
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[api]
MAX_RESPONSE_ITEMS = 5
DEFAULT_PAGING_NUM = 5
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""
# Gitea sends `Link` headers, though its document does not say so.
OVERLAY = """
overlay: 1.0.0
info: {title: Corrections, version: "1"}
actions:
  - target: $.paths['/repos/{owner}/{repo}/issues'].get
    update: {x-toolwire-paging: {style: link}}
"""


@pytest.fixture(scope="module")
def swagger(serve, port, tmp_path_factory):
    # Not under pytest's directory, which only its owner can enter.
    with tempfile.TemporaryDirectory() as home:
        settings = save(Path(home, "app.ini"), SETTINGS.format(home=home, port=port))
        if ACCOUNT:
            for path in (home, settings):
                shutil.chown(path, ACCOUNT["user"])
        # A copy, since that user may not be able to reach the original.
        gitea = [shutil.copy(shutil.which("gitea"), home), "--config", settings]
        options = {"cwd": home, "env": {"HOME": home, "PATH": os.environ["PATH"]}, **ACCOUNT}
        user = ["--username", USER, "--password", PASSWORD, "--email", "tester@example.com"]
        subprocess.run([*gitea, "migrate"], check=True, **options)
        subprocess.run([*gitea, "admin", "user", "create", "--admin", *user], check=True, **options)
        with serve([*gitea, "web"], "/swagger.v1.json", **options) as document:
            yield save(tmp_path_factory.mktemp("gitea") / "swagger.json", document)


@pytest.fixture(scope="module")
def origin(swagger, port):
    return f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def package(swagger):
    overlay = save(swagger.with_name("overlay.yaml"), OVERLAY)
    return built(swagger.parent, swagger, "--group-by-tag", "--rich-formats", "--overlay", overlay)


@pytest.fixture
async def api(package, origin):
    url = f"{origin}/api/v1"
    async with package.Client(url, username=USER, password=PASSWORD) as basic:
        token = await basic.user.create_token(USER, body={"name": uuid4().hex, "scopes": ["all"]})
    credentials = {"AuthorizationHeaderToken": f"token {token.sha1}"}
    async with package.Client(url, credentials=credentials) as api:
        yield api


@pytest.fixture
async def repo(api):
    body = {"name": uuid4().hex, "auto_init": True, "readme": "Default"}
    return USER, (await api.repository.create_current_user_repo(body=body)).name


async def test_its_client_sends_what_the_converted_documents_does(swagger, tmp_path):
    assert await check_against_converted(swagger, tmp_path) > 450


async def test_paging_by_link_and_by_number_where_the_server_caps_a_page(package, api, repo):
    names = [f"é {number:02}" for number in range(12)]
    for name in names:
        await api.issue.create_issue(*repo, body=package.models.CreateIssueOption(title=name))
        await api.issue.create_label(*repo, body={"name": name, "color": "#00aabb"})
    replies = []
    options = {"limit": 50, "on_reply": lambda *reply: replies.append(reply)}
    issues = [issue async for issue in api.issue.list_issues_iter(*repo, **options)]
    assert (sorted(issue.title for issue in issues), len(replies)) == (names, 3)
    assert [label.name async for label in api.issue.list_labels_iter(*repo, limit=50)] == names


async def test_every_list_within_reach_can_be_read_to_its_end(api, repo):
    await api.issue.create_issue(*repo, body={"title": "One"})
    arguments = {"owner": USER, "repo": repo[1], "username": USER, "index": 1}
    unavailable = re.compile("pull_re|wiki|tokens")  # There are none, or they need a password.
    counts = {}
    for group in (api.admin, api.issue, api.notification, api.repository, api.user):
        for name, method in inspect.getmembers(group, inspect.ismethod):
            parameters = inspect.signature(method).parameters.values()
            needed = {p.name for p in parameters if p.default is p.empty} - {"options"}
            if name.endswith("_iter") and needed <= set(arguments) and not unavailable.search(name):
                items = method(**{key: arguments[key] for key in needed})
                counts[name] = len([item async for item in items])
    assert len(counts) > 60
    assert counts["repo_get_all_commits_iter"] == counts["repo_list_branches_iter"] == 1


async def test_times_go_both_ways(api, repo):
    due = datetime(2031, 5, 6, 7, 8, 9, tzinfo=UTC)
    issue = await api.issue.create_issue(*repo, body={"title": "Soon", "due_date": due})
    assert issue.due_date == due
    assert await api.issue.list_issues(*repo, since=due) == []
    assert await api.issue.list_issues(*repo, before=due) == [issue]


async def test_an_upload_and_a_download(api, repo, tmp_path):
    content, sent = random.Random(1).randbytes(6_000_000), []
    (path := tmp_path / "naïve.zip").write_bytes(content)
    release = await api.repository.repo_create_release(*repo, body={"tag_name": "v1"})
    asset = await api.repository.repo_create_release_attachment(
        *repo, release.id, body={"attachment": path}, on_upload=lambda *done: sent.append(done)
    )
    assert (asset.name, asset.size, sent[-1][0]) == (path.name, len(content), sent[-1][1])

    body = {"content": base64.b64encode(content).decode()}
    await api.repository.repo_create_file(*repo, "a b/c#.bin", body=body)
    await download(api.repository.repo_get_raw_file, *repo, "a b/c#.bin").save(tmp_path / "copy")
    assert await asyncio.to_thread((tmp_path / "copy").read_bytes) == content


async def test_a_conditional_request(api, repo):
    reply = await raw(api.repository.repo_get_raw_file, *repo, "README.md")
    assert repo[1].encode() in reply.parse()
    unless = {"if-none-match": reply.headers["etag"]}
    with pytest.raises(errors.NotModifiedError):
        await api.repository.repo_get_raw_file(*repo, "README.md", extra_headers=unless)


async def test_errors(package, origin, api, repo, caplog):
    caplog.set_level("INFO", "toolwire")
    with pytest.raises(errors.ConflictError, match=r"409.*already exists") as caught:
        await api.repository.create_current_user_repo(body={"name": repo[1]})
    assert "json" in caught.value.headers["content-type"]
    assert "Retry" not in caplog.text
    async with package.Client(f"{origin}/api/v1", username=USER, password="wrong") as stranger:
        with pytest.raises(errors.AuthenticationError):
            await stranger.user.get_current()
