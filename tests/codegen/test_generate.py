"""The command: selection, targets, `--check`, stable names, and care for the output directory."""

import os
import subprocess
import sys

import pytest

from tests.codegen.support import SPECS, built, content, document, obj, ref, run, save
from toolwire.runtime import structure

TEXT = {"type": "string"}
SMALL = document({"A": obj(a=TEXT)})
SHOP = SPECS / "shop.yaml"


def snapshot(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def test_selected_operations_bring_only_what_they_reach(tmp_path, capsys):
    api = built(tmp_path, SHOP, "--operation", "put_item", "--operation", "GET /export")
    assert {name for name in vars(api.Client) if name[0] != "_"} == {"put_item", "export"}
    assert hasattr(api.models, "Item")
    assert not hasattr(api.models, "Photos")
    assert run("generate", SHOP, "--out", tmp_path / "x", "--operation", "getItm") == 2
    assert "Did you mean getItem" in capsys.readouterr().err


def test_targets_in_pyproject_and_check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    spec = save(tmp_path / "spec.json", SMALL)
    table = '[tool.toolwire-codegen.targets.{0}]\nspec = "spec.json"\nout = "src/{1}"\n'
    settings = table.format("one", "one") + table.format("two", "two.py") + "client = false\n"
    save(tmp_path / "pyproject.toml", settings)
    assert run("generate", "--check") == 1
    assert not (tmp_path / "src").exists()
    assert run("generate") == 0
    module = tmp_path / "src/two.py"
    module.write_bytes(module.read_bytes().replace(b"\n", b"\r\n"))
    assert run("generate", "--check") == 0
    save(spec, document({"A": obj(b=TEXT)}))
    capsys.readouterr()
    assert run("generate", "--check", "--target", "two") == 1
    assert capsys.readouterr().out.splitlines()[:-1] == ["src/two.py is out of date."]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "add [tool.toolwire-codegen.targets.NAME]"),
        ("[tool", "not valid TOML"),
        ('[tool.toolwire-codegen.targets.a]\nspec = "a"', "`out` is missing"),
        ('[tool.toolwire-codegen.targets.a]\nspec = "a"\nout = "b"\noverlay = "c"', "overlays"),
        ('[tool.toolwire-codegen.targets.a]\nspec = "a"\nout = 1', "`out` must be a str"),
    ],
)
def test_bad_settings(tmp_path, monkeypatch, capsys, settings, message):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "pyproject.toml", settings)
    assert run("generate") == 2
    assert message in capsys.readouterr().err


def test_another_process_writes_the_same_bytes(generated):
    spec = SPECS / "awkward.yaml"
    command = ["-m", "toolwire_codegen", "generate", spec, "--out", generated(spec), "--check"]
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    assert subprocess.run([sys.executable, *command], env=environment, check=False).returncode == 0


def test_an_addition_renames_nothing(tmp_path):
    def variant(tag):
        return obj("type", type={"const": tag})

    def order(*tags):
        return obj(line=obj(sku=TEXT), pay={"oneOf": [variant(tag) for tag in tags]})

    def get(**properties):
        return {"get": {"operationId": "find", "responses": {"200": content(obj(**properties))}}}

    built(tmp_path, document({"Order": order("card", "cash")}, {"/z": get(z=TEXT)}))
    schemas = {"OrderLine": obj(other=TEXT), "Order": order("bank", "card", "cash")}
    later = document(schemas, {"/a": get(a=TEXT), "/z": get(z=TEXT)})
    api = built(tmp_path, later)
    models = api.models
    value = structure({"line": {"sku": "1"}, "pay": {"type": "card"}}, models.Order)
    assert value == models.Order(line=models.OrderLine(sku="1"), pay=models.OrderPayCard())
    assert models.OrderLineSchema(other="x").other == models.FindResponse(z="x").z
    assert "GET /z" in api.Client.find.__doc__
    assert run("generate", tmp_path / "spec.yaml", "--out", tmp_path / "api", "--check") == 0


def test_an_inline_schema_that_becomes_a_component_keeps_its_name(tmp_path):
    built(tmp_path, document({"Order": obj(line=obj(sku=TEXT))}))
    later = document({"Order": obj(line=ref("OrderLine")), "OrderLine": obj(sku=TEXT)})
    models = built(tmp_path, later).models
    assert structure({"line": {}}, models.Order).line == models.OrderLine()


def test_a_failed_run_leaves_the_output_and_a_good_one_leaves_other_files(tmp_path):
    built(tmp_path, SMALL)
    out = tmp_path / "api"
    save(out / "mine.py", "kept = True")
    before = snapshot(out)
    assert run("generate", save(tmp_path / "bad.json", document(paths=["/a"])), "--out", out) == 2
    assert snapshot(out) == before
    assert run("generate", tmp_path / "spec.yaml", "--out", out, "--no-client") == 0
    assert set(before) - set(snapshot(out)) == {"client.py"}


@pytest.mark.parametrize("name", ["__init__.py", "client.py", "toolwire-codegen.json"])
def test_someone_elses_file_is_never_overwritten(tmp_path, capsys, name):
    save(tmp_path / "out" / name, "mine")
    assert run("generate", save(tmp_path / "spec.json", SMALL), "--out", tmp_path / "out") == 2
    assert f"{name} was not written by the generator" in capsys.readouterr().err
    assert snapshot(tmp_path / "out") == {name: b"mine"}


def test_someone_elses_client_may_stand_beside_models(tmp_path):
    mine = save(tmp_path / "api/client.py", "mine = True")
    built(tmp_path, SMALL, "--no-client")
    assert mine.read_text() == "mine = True"


def test_a_link_is_not_written_through(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/models.py").symlink_to(tmp_path / "elsewhere.py")
    assert run("generate", save(tmp_path / "spec.json", SMALL), "--out", tmp_path / "out") == 2
    assert not (tmp_path / "elsewhere.py").exists()


def test_an_output_that_cannot_be_written(tmp_path, capsys):
    spec = save(tmp_path / "spec.json", SMALL)
    assert run("generate", spec, "--out", spec) == 2
    assert "cannot be written" in capsys.readouterr().err
