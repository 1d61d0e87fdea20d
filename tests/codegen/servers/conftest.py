"""Real servers on loopback, and `swagger2openapi`. `make test-servers` puts them on PATH."""

import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

import pytest


@pytest.fixture(scope="module")
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def serve(port):
    """Runs a server, and gives the text of the document that it serves at `path`."""

    @contextmanager
    def serve(command, path, **options):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with subprocess.Popen(command, **options) as server:
            try:
                deadline, document = time.monotonic() + 300, None
                while not document and server.poll() is None and time.monotonic() < deadline:
                    time.sleep(0.2)
                    with suppress(OSError), direct.open(f"http://127.0.0.1:{port}{path}") as reply:
                        document = reply.read().decode()
                assert document, f"{command[0]} did not start."
                yield document
            finally:
                server.terminate()

    return serve
