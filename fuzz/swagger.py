"""The fuzz target for Swagger 2: a document gives valid Python, or a `CodegenError`."""

import ast
import json
import tempfile
from pathlib import Path

from tests.support.reference import REPO
from toolwire_codegen.config import Options
from toolwire_codegen.emitting.client import emit_client
from toolwire_codegen.errors import CodegenError
from toolwire_codegen.modelling.client.methods import plan_groups, plan_methods
from toolwire_codegen.modelling.naming.namer import Namer
from toolwire_codegen.modelling.operations import read_api
from toolwire_codegen.reading.load import load
from toolwire_codegen.reading.parse import parse_file

FOLDER = tempfile.TemporaryDirectory(prefix="toolwire-fuzz-")


def check(data):
    """The models are not emitted, since that is slow and sees only what has been normalised."""
    (path := Path(FOLDER.name, "swagger.json")).write_bytes(data)
    try:
        api = read_api(load(path), namer=Namer(Options(tools=True)))
        modules = emit_client(api, plan_groups(api, plan_methods(api, [])), lambda _: "")
    except CodegenError:
        return
    for source in modules.values():
        ast.parse(source)


def seeds():
    return [json.dumps(parse_file(REPO / "tests/codegen/specs/swagger.yaml", [])).encode()]
