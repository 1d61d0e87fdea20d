"""Two server processes on one store, nginx in front, and the example in Chromium."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
from asyncio.subprocess import PIPE
from contextlib import AsyncExitStack, suppress

import aiohttp
import pytest

from tests.browser.views import check_reload, texts, tools
from tests.support.reference import REPO
from tests.ui.support import calling, chunks_of, text_of, user_message
from toolwire.testing import Reply, Stall

pytestmark = pytest.mark.browser

STALLING = Reply("One two", fault=Stall(after_events=-1))
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server { listen 127.0.0.1:%d; location / { proxy_pass %s; %s } }
}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


async def listening(process, port):
    while process.returncode is None:
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        await asyncio.sleep(0.02)
    pytest.fail("The server did not start.")


@pytest.fixture
async def spawn():
    """Starts a process that is killed when the test ends."""

    async def kill(process):
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()

    async with AsyncExitStack() as stack:

        async def spawn(*command):
            process = await asyncio.create_subprocess_exec(*command, cwd=REPO, stdout=PIPE)
            stack.push_async_callback(kill, process)
            return process

        yield spawn


@pytest.fixture
def start_site(spawn, server, tmp_path):
    async def start():
        store = f"sqlite:///{tmp_path}/chats.db"
        process = await spawn(sys.executable, "-m", "tests.browser.process", server.url, store)
        return (await process.stdout.readline()).decode().strip(), process

    return start


@pytest.fixture
def start_nginx(spawn, tmp_path):
    async def start(upstream, settings=""):
        port = free_port()
        (tmp_path / "nginx.conf").write_text(NGINX % (port, upstream, settings))
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        process = await spawn(program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr")
        await listening(process, port)
        return f"http://127.0.0.1:{port}"

    return start


async def test_two_processes_share_a_chat(browser, start_site, server):
    (here, process), (there, _) = await asyncio.gather(start_site(), start_site())
    server.script(STALLING, calling("refund"), "Paid.", STALLING, "Taken over.")
    tab = await browser.open(here)

    sending = tab.send("Go")
    await tab.shows("One two")
    other = await browser.open(there, load=True)
    following = other.follow()
    await other.shows("One two")
    await other.stop()
    assert (await sending).status == (await following).status == "stopped"

    await tab.send("Refund it.")
    await other.load()
    await other.follow()
    view = await other.decide({"refund": {"approved": True}})
    assert (tools(view), texts(view)[-1]) == ([("refund", "ok")], "Paid.")
    await check_reload(browser, here, view)

    tab = await browser.open(here, load=True)
    sending = tab.send("Once more")
    await server.received(4, timeout=30)
    process.kill()
    assert (await sending).error
    await other.load()
    view = await other.follow()
    if browser.kind == "ai6" and view.error:  # It had the text that was then retracted.
        await other.load()
        view = await other.follow()
    assert texts(view)[-2:] == ["Once more", "Taken over."]


async def test_behind_nginx(browser, start_site, start_nginx, server):
    """With its default buffering, and a timeout that is shorter than the model's silence."""
    upstream, _ = await start_site()
    url = await start_nginx(upstream, "proxy_read_timeout 3s;")
    server.script(STALLING, Reply("At last.", fault=Stall(seconds=4)))
    tab = await browser.open(url)
    sending = tab.send("Go")
    await tab.shows("One two")
    await tab.stop()
    await sending
    view = await tab.send("More")
    assert (view.error, texts(view)) == (None, ["Go", "One two", "More", "At last."])


@pytest.mark.parametrize("settings", ["proxy_http_version 1.1;", ""])
async def test_a_dead_server_behind_nginx(browser, start_site, start_nginx, server, settings):
    upstream, process = await start_site()
    server.script(STALLING)
    tab = await browser.open(await start_nginx(upstream, settings))
    sending = tab.send("Go")
    await tab.shows("One two")
    process.kill()
    view = await sending
    assert view.status == "running"
    assert view.error or not settings  # Over HTTP/1.0, nginx takes the death for a clean end.


def test_the_example_in_chromium(tmp_path):
    folder = os.environ.get("TOOLWIRE_SCREENSHOTS", tmp_path)
    command = ["node", REPO / "tests/browser/example.js", sys.executable, str(free_port()), folder]
    subprocess.run(command, check=True, timeout=300)


async def test_the_example_takes_a_model(server, spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    server.script("From the model.")
    port, app = free_port(), REPO / "examples/support_chat/app.py"
    options = ["--port", str(port), "--store", f"sqlite:///{tmp_path}/chats.db"]
    await listening(await spawn(sys.executable, app, "openai:scripted", *options), port)
    jar = aiohttp.CookieJar(unsafe=True)
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", cookie_jar=jar) as http:
        await http.get("/")
        reply = await http.post("/chat/", json={"id": "a", "message": user_message("Hi")})
        assert text_of(chunks_of(await reply.read())) == "From the model."
