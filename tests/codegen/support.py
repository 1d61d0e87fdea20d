"""Running the generator, importing what it wrote, and a loopback server to call."""

import importlib.util
import json
import subprocess
import sys
from collections import deque
from contextlib import asynccontextmanager
from email import message_from_bytes, policy
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from aiohttp import web

from tests.support.reference import REPO
from toolwire_codegen.cli import main

SPECS = Path(__file__).parent / "specs"

_numbers = count()


def run(*arguments):
    return main([str(argument) for argument in arguments])


def document(schemas=None, paths=None, **more):
    info = {"title": "Test", "version": "1"}
    components = {"schemas": schemas or {}, **more.pop("components", {})}
    return {"openapi": "3.1.0", "info": info, "paths": paths or {}, "components": components} | more


def obj(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def content(schema, media_type="application/json"):
    return {"content": {media_type: {"schema": schema}}}


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(data if isinstance(data, str) else json.dumps(data), encoding="utf-8")
    return path


def imported(out, name=None):
    """A generated package, under a name of its own."""
    name = name or f"generated_{next(_numbers)}"
    spec = importlib.util.spec_from_file_location(name, out / "__init__.py")
    sys.modules[name] = package = importlib.util.module_from_spec(spec)
    # Bytecode is checked by size and whole seconds, so it could outlive a quick regeneration.
    with mock.patch("sys.dont_write_bytecode", True):
        spec.loader.exec_module(package)
    return package


def built(directory, spec, *options):
    """The package for a document, given as a path, as text or as data."""
    path = spec if isinstance(spec, Path) else save(directory / "spec.yaml", spec)
    assert run("generate", path, "--out", directory / "api", *options) == 0
    return imported(directory / "api")


def keys(cls):
    """A generated model's JSON keys, by the names of its fields."""
    return {name: key for name, (key, *_) in cls.__declared__.items() if name != "extra"}


def check_with_ruff_and_mypy(directory, *names):
    settings = ["--config", str(REPO / "pyproject.toml"), "--no-cache"]
    for command in (
        ["ruff", "check", *settings],
        ["ruff", "format", "--check", *settings],
        ["mypy", "--strict"],
    ):
        command = [sys.executable, "-m", *command, *names]
        done = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout[:4000] + done.stderr


class Loopback:
    """Answers with the queued replies in turn, and keeps the requests."""

    def __init__(self):
        self.url = None
        self.requests = []
        self.default = (b"", 204, {})
        self._replies = deque()

    @property
    def last(self):
        return self.requests[-1]

    def reply(self, body, status=200, content_type="application/json", headers=None):
        body = body if isinstance(body, str | bytes) else json.dumps(body)
        body = body.encode() if isinstance(body, str) else body
        self._replies.append((body, status, {"content-type": content_type, **(headers or {})}))

    def stream(self, text):
        self.reply(text, content_type="text/event-stream")

    async def handle(self, request):
        self.requests.append(
            SimpleNamespace(
                method=request.method,
                target=request.raw_path,
                headers=request.headers,
                body=await request.read(),
            )
        )
        body, status, headers = self._replies.popleft() if self._replies else self.default
        return web.Response(body=body, status=status, headers=headers)


@asynccontextmanager
async def serving(unix_socket=None):
    server = Loopback()
    runner = web.ServerRunner(web.Server(server.handle))
    await runner.setup()
    if unix_socket:
        await web.UnixSite(runner, unix_socket).start()
    else:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        server.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield server
    finally:
        await runner.cleanup()


def parts(request):
    """A multipart body, read by the standard library: (name, file name, type, content)."""
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["content-type"],
            part.get_payload(decode=True),
        )
        for part in message_from_bytes(head + request.body, policy=policy.HTTP).iter_parts()
    ]
