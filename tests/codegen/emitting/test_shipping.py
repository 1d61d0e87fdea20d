"""What a package offers to those who install it."""

import asyncio
import os
import re
import subprocess
import sys
import tomllib

import pytest

import toolwire.runtime
from tests.codegen.support import built, content, document, imported, obj, run, save

TEXT = {"type": "string"}
PAID = {"post": {"tags": ["orders"], "requestBody": content(obj(orderNumber=TEXT))}}
SPEC = document(
    paths={
        "/pets/{id}": {"delete": {"operationId": "remove", "deprecated": True}},
        "/deprecated": {
            "post": {"operationId": "deprecated", "callbacks": {"done": {"{$u}": PAID}}}
        },
        "/me": {"get": {"operationId": "me", "responses": {"200": content(obj(name=TEXT))}}},
    },
    webhooks={"order.paid": PAID},
) | {"info": {"title": 'Pets "<b>" \\ ```', "version": "1"}}


async def test_a_project_is_written_once_and_its_first_call_runs(tmp_path, server):
    command = ["generate", save(tmp_path / "s.json", SPEC), "--out", tmp_path / "src/pet_api"]
    assert run(*command, "--project") == 0
    settings = tomllib.loads((tmp_path / "pyproject.toml").read_text())
    assert settings["project"]["name"] == "pet-api"
    assert settings["project"]["dependencies"][0].startswith("toolwire>=")
    assert settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"] == ["src/pet_api"]

    program = re.search("```python\n(.*?)```", (tmp_path / "README.md").read_text(), re.DOTALL)[1]
    server.reply({"name": "Ada"})
    environment = os.environ | {"API_URL": server.url, "API_KEY": "k"}
    options = {"env": environment, "cwd": tmp_path / "src", "text": True}
    out = await asyncio.to_thread(
        subprocess.check_output, [sys.executable, "-c", program], **options
    )
    assert out == "MeResponse(name='Ada')\n"

    save(tmp_path / "README.md", "Mine.")
    assert (run(*command, "--project"), run(*command, "--project", "--check")) == (0, 0)
    assert (tmp_path / "README.md").read_text() == "Mine."


async def test_a_caller_needs_no_other_import(tmp_path, server):
    api = built(tmp_path, SPEC)
    assert (api.UNSET, api.File) == (toolwire.runtime.UNSET, toolwire.runtime.File)
    async with api.Client(server.url) as client:
        for status, error in ((404, api.NotFoundError), (409, api.ConflictError)):
            server.reply({}, status)
            with pytest.raises(error):
                await client.me()
            assert issubclass(error, api.ProviderError)


def test_a_runtime_that_does_not_fit_is_named(tmp_path, monkeypatch):
    built(tmp_path, SPEC)
    monkeypatch.delattr(toolwire.runtime, "PACKAGE_FORMATS")  # As in the first releases.
    with pytest.raises(ImportError, match=r"pets needs a toolwire .* Upgrade toolwire"):
        imported(tmp_path / "api", "pets")


def test_a_type_checker_reports_a_deprecated_operation(tmp_path):
    built(tmp_path, SPEC)
    save(tmp_path / "use.py", "import api\nremoving = api.Client().remove('7')")
    command = [sys.executable, "-m", "mypy", "--strict", "--enable-error-code=deprecated", "use.py"]
    out = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert "The API has deprecated DELETE /pets/{id}." in out and "Found 1 error" in out


@pytest.mark.parametrize("options", [[], ["--tag", "orders"], ["--operation", "order.paid"]])
def test_a_webhook_has_a_model(tmp_path, options):
    api = built(tmp_path, SPEC, *options)
    assert api.structure({"orderNumber": "7"}, api.models.OrderPaidPayload).order_number == "7"
    assert hasattr(api.models, "DeprecatedDonePayload") == (not options)
