"""The stdio transport.

The SDK's own hides the process. It cannot give an exit status, and it waits forever for a dead
server whose child still holds the pipe. This one uses the SDK only to start and stop processes.
"""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Self, TextIO, cast

import anyio
from anyio.abc import ObjectSendStream, Process
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from toolwire.errors import ConfigurationError, ToolwireError, TransportError
from toolwire.mcp.diagnostics import Diagnostics
from toolwire.mcp.exchange import current_exchange
from toolwire.mcp.replies import ReplyReader
from toolwire.mcp.servers import StdioServer
from toolwire.runtime import jsonio
from toolwire.runtime.limits import Limits

_EXIT_SECONDS = 2  # How long a server gets to exit after its input closes, and after SIGTERM.
_SETTLE_SECONDS = 0.5  # The wait for an exit after the output ends, or for output after an exit.
# Stops the server's process group ($1) if its input ends without a line, as it does when we die.
_WATCHDOG = 'read _ || { sleep 0.5; kill -TERM "-$1" && sleep 1 && kill -KILL "-$1"; }'
_PIPE_ERRORS = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError)


@asynccontextmanager
async def stdio_transport(
    server: StdioServer,
    diagnostics: Diagnostics,
    limits: Limits,
    on_end: Callable[[ToolwireError], None],
) -> AsyncIterator[tuple[Any, Any]]:
    """Start the server, and yield the SDK's two streams. `on_end` is told if it stops by itself."""
    with os.fdopen(diagnostics.capture(), "w") as errors:
        try:
            process = await _start(server, errors)
        except (OSError, ValueError) as error:
            named = isinstance(error, OSError) and error.filename
            cause = f"{error.strerror}: {error.filename!r}" if named else str(error)  # type: ignore[union-attr]
            message = f"{diagnostics.subject} cannot be started: {diagnostics.excerpt(cause)}."
            raise ConfigurationError(message) from None
    replies = ReplyReader(diagnostics, limits.max_event_bytes)
    inbox, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outbox = _Outbox(replies)
    pipes = _Pipes(process, replies, inbox, outbox)

    async def watch() -> None:
        with inbox:  # Closing it ends the requests that wait.
            on_end(TransportError(await pipes.ending()))

    watcher, watchdog = asyncio.create_task(watch()), None
    try:
        watchdog = _start_watchdog(process)
        yield incoming, outbox
    finally:
        watcher.cancel()
        incoming.close()
        inbox.close()
        with anyio.CancelScope(shield=True):
            await pipes.close()
            if watchdog:
                await asyncio.to_thread(watchdog.communicate, b"\n")


class _Outbox:
    """The stream that the SDK writes to. It never blocks, even if the server stops reading."""

    def __init__(self, replies: ReplyReader) -> None:
        self.lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._replies = replies

    async def send(self, item: SessionMessage) -> None:
        message = item.message
        line = jsonio.dumps(message.model_dump(mode="json", by_alias=True, exclude_unset=True))
        if isinstance(message, types.JSONRPCRequest):
            exchange = current_exchange.get()
            exchange.sent = True
            self._replies.expect(message, exchange)
        self.lines.put_nowait(line + b"\n")

    async def aclose(self) -> None:
        self.lines.put_nowait(b"")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


class _Pipes:
    """Moves messages to and from a running server."""

    def __init__(
        self,
        process: Process,
        replies: ReplyReader,
        inbox: ObjectSendStream[SessionMessage],
        outbox: _Outbox,
    ) -> None:
        self._process = process
        self._outbox = outbox
        self._has_spoken = False
        self._exit = asyncio.create_task(process.wait())
        self._reader = asyncio.create_task(self._read(replies, inbox))
        self._writer = asyncio.create_task(self._write())

    async def _read(self, replies: ReplyReader, inbox: ObjectSendStream[SessionMessage]) -> None:
        assert self._process.stdout
        with suppress(*_PIPE_ERRORS):
            async for chunk in self._process.stdout:
                for message in replies.feed(chunk):
                    self._has_spoken = True
                    # Reading goes on after the session, or a full pipe would keep it from exiting.
                    with suppress(*_PIPE_ERRORS):
                        await inbox.send(SessionMessage(message))
            for message in replies.finish():
                await inbox.send(SessionMessage(message))

    async def _write(self) -> None:
        assert self._process.stdin
        with suppress(*_PIPE_ERRORS):
            while line := await self._outbox.lines.get():
                await self._process.stdin.send(line)
            await self._process.stdin.aclose()

    async def ending(self) -> str:
        """Wait until the server is gone, and say how it went."""
        pipes = [self._reader, self._writer]
        await asyncio.wait([self._exit, *pipes], return_when=asyncio.FIRST_COMPLETED)
        if self._process.returncode == 0 and not self._has_spoken:
            # It may be a launcher, which leaves its pipes to the real server.
            await asyncio.wait(pipes, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([self._exit, self._reader], timeout=_SETTLE_SECONDS)
        if (status := self._process.returncode) is None:
            return "it closed its standard input or output"
        if status < 0:
            return f"it was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"it exited with status {status}"

    async def close(self) -> None:
        """Close the server's input and wait for it to exit, as MCP asks. Failing that, kill it."""
        await self._outbox.aclose()
        await asyncio.wait([self._exit], timeout=_EXIT_SECONDS)
        if self._process.returncode == 0:  # If it was a launcher, the real server has the pipes.
            await asyncio.wait([self._reader], timeout=_EXIT_SECONDS)
        # A crash counts too, because the server had no chance to stop its children.
        await _release(self._process, kill=self._process.returncode != 0 or not self._reader.done())
        tasks = (self._exit, self._reader, self._writer)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        if isinstance(self._process, Process):  # Not so on Windows' selector event loop.
            with anyio.move_on_after(_EXIT_SECONDS), suppress(*_PIPE_ERRORS):
                await self._process.aclose()


async def _start(server: StdioServer, errors: TextIO) -> Process:
    """Start the server in a process group of its own, which Ctrl-C does not reach."""
    command = os.path.expanduser(server.command)  # noqa: ASYNC240
    args = list(server.args)
    env = get_default_environment() | dict(server.env)
    if sys.platform == "win32":
        from mcp.os.win32.utilities import create_windows_process, get_windows_executable_command

        env = {name.upper(): value for name, value in env.items()}  # Names ignore case there.
        command = get_windows_executable_command(command)
        return cast(Process, await create_windows_process(command, args, env, errors, server.cwd))
    return await anyio.open_process(
        [command, *args], env=env, stderr=errors, cwd=server.cwd, start_new_session=True
    )


def _start_watchdog(server: Process) -> "subprocess.Popen[bytes] | None":
    """Start a shell that stops the server if this process ends without doing so, even by SIGKILL.

    Windows needs none: the SDK puts the server in a job that ends with this process.
    """
    if sys.platform == "win32" or not os.path.exists("/bin/sh"):
        return None
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "toolwire-mcp-watchdog", str(server.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.environ.get("PATH", os.defpath)},
        start_new_session=True,
    )


async def _release(process: Process, *, kill: bool) -> None:
    if sys.platform == "win32":
        from mcp.os.win32.utilities import close_process_job, terminate_windows_process_tree

        if kill:
            await terminate_windows_process_tree(process)
        close_process_job(process)
    elif kill:
        from mcp.os.posix.utilities import terminate_posix_process_tree

        await terminate_posix_process_tree(process, _EXIT_SECONDS)
