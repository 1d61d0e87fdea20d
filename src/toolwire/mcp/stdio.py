"""The stdio transport.

The SDK's own hides the process, so it cannot give an exit status. It reads lines of any length, and
waits forever after a malformed reply, or for a dead server whose child still holds the pipe. This
one uses the SDK only to start and stop processes.
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Self, TextIO, cast

import anyio
from anyio.abc import ObjectSendStream, Process
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from toolwire.errors import ConfigurationError, ToolwireError, TransportError
from toolwire.mcp.diagnostics import Diagnostics
from toolwire.mcp.exchange import Exchange, current_exchange
from toolwire.mcp.servers import StdioServer
from toolwire.runtime import jsonio
from toolwire.runtime.limits import Limits, too_large

_EXIT_SECONDS = 2  # How long a server gets to exit after its input closes, and after SIGTERM.
_SETTLE_SECONDS = 0.5  # The wait for an exit after the output ends, or for output after an exit.
_END_BYTES = 256  # How much is kept of each end of a line that is over the limit.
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
    replies = _ReplyReader(diagnostics, limits.max_event_bytes)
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


class _ReplyReader:
    """Turns chunks of standard output into messages. It does no I/O.

    A valid message goes to the SDK. A banner or a log line is kept as output. Anything else that
    looks like a reply ends a request: the one that its id names, or, if it cannot be parsed, the
    request that is left unanswered when those in flight with it have finished.
    """

    def __init__(self, diagnostics: Diagnostics, max_bytes: int) -> None:
        self._diagnostics = diagnostics
        self._max_bytes = max_bytes
        self._line = bytearray()
        self._overflowed = False
        self._waiting: dict[str, Exchange] = {}
        self._answerable: set[str] = set()  # All but subscriptions, which stay open.
        self._last_id = 0
        # Each reply with no usable id: the requests that it may have been for, and their error.
        self._unclaimed: list[tuple[set[str], ToolwireError]] = []

    def expect(self, request: types.JSONRPCRequest, exchange: Exchange) -> None:
        """Note a request that is being sent."""
        self._waiting = {key: other for key, other in self._waiting.items() if not other.over}
        self._waiting[str(request.id)] = exchange
        self._answerable &= self._waiting.keys()
        if request.method != "subscriptions/listen":
            self._answerable.add(str(request.id))
        if isinstance(request.id, int):
            self._last_id = request.id

    def feed(self, chunk: bytes) -> Iterator[types.JSONRPCMessage]:
        """The valid messages that `chunk` completes."""
        *endings, rest = chunk.split(b"\n")
        for ending in endings:
            self._append(ending)
            line, overflowed = self._line.decode("utf-8-sig", "replace"), self._overflowed
            self._line, self._overflowed = bytearray(), False
            if overflowed:
                self._reject_text(line, too_large("An MCP message", self._max_bytes))
            elif message := self._parse(line):
                yield message
            self._settle_unclaimed()
        self._append(rest)

    def finish(self) -> Iterator[types.JSONRPCMessage]:
        """The last message, if it lacks only its newline.

        Half a message rejects no request: the server has died, and its exit status says more.
        """
        self._waiting.clear()
        return self.feed(b"\n")

    def _append(self, data: bytes) -> None:
        self._line += data
        if self._overflowed or len(self._line) > self._max_bytes:
            self._overflowed = True
            del self._line[_END_BYTES:-_END_BYTES]

    def _parse(self, line: str) -> types.JSONRPCMessage | None:
        if "{" not in line:
            self._diagnostics.record(line)
            return None
        # A banner printed without a newline runs into the next message.
        try:
            data = json.loads(line[max(line.find('{"'), 0) :])
        except (ValueError, RecursionError):
            self._reject_text(line, self._diagnostics.malformed(line))
            return None
        if isinstance(data, dict):
            is_reply = "method" not in data
            with suppress(ValueError):
                message = types.jsonrpc_message_adapter.validate_python(data, by_name=False)
                if not is_reply or self._claim(str(data.get("id"))):
                    return message
            if is_reply and _answers_a_request(data):
                self._reject(str(data.get("id")), self._diagnostics.malformed(line))
                return None
        self._diagnostics.record(line)
        return None

    def _claim(self, key: str) -> bool:
        """Take a request off the waiting list. False if no request ever had this id."""
        if self._waiting.pop(key, None):
            return True
        # A late reply to a cancelled request is in order. The SDK numbers requests from 1.
        with suppress(ValueError):
            return 0 < int(key) <= self._last_id
        return False

    def _reject_text(self, line: str, error: ToolwireError) -> None:
        start = line[:_END_BYTES].lstrip()
        if start.startswith("{") and "jsonrpc" in line and '"method"' not in start:
            self._reject("", error)
        else:
            self._diagnostics.record(line)

    def _reject(self, key: str, error: ToolwireError) -> None:
        if exchange := self._waiting.pop(key, None):
            exchange.abort(error)
        elif not self._claim(key) and self._answerable:
            self._unclaimed.append((set(self._answerable), error))

    def _settle_unclaimed(self) -> None:
        """End the unanswered requests once there are as many unclaimed replies as requests."""
        if not self._unclaimed:
            return
        live = {key for key, exchange in self._waiting.items() if not exchange.over}
        self._unclaimed = [(keys & live, error) for keys, error in self._unclaimed if keys & live]
        suspects = {key: error for keys, error in self._unclaimed for key in keys}
        if len(suspects) <= len(self._unclaimed):
            self._unclaimed = []
            for key, error in suspects.items():
                self._waiting.pop(key).abort(error)


def _answers_a_request(data: dict[str, Any]) -> bool:
    """Whether this is meant as a reply, unlike a JSON log line or an answer to a notification."""
    if data.get("id") is not None:
        return bool(data.keys() & {"jsonrpc", "result", "error"})
    error = data.get("error")
    is_failure = isinstance(error, dict) and error.get("code") != types.METHOD_NOT_FOUND
    return "jsonrpc" in data and (is_failure or bool(data.get("result")))


class _Outbox:
    """The stream that the SDK writes to. It never blocks, even if the server stops reading."""

    def __init__(self, replies: _ReplyReader) -> None:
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
        replies: _ReplyReader,
        inbox: ObjectSendStream[SessionMessage],
        outbox: _Outbox,
    ) -> None:
        self._process = process
        self._outbox = outbox
        self._has_spoken = False
        self._exit = asyncio.create_task(process.wait())
        self._reader = asyncio.create_task(self._read(replies, inbox))
        self._writer = asyncio.create_task(self._write())

    async def _read(self, replies: _ReplyReader, inbox: ObjectSendStream[SessionMessage]) -> None:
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
