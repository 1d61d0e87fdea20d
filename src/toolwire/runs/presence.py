"""Tells whether the process that owns a turn is still alive.

A process that runs turns writes a heartbeat to the store. It also locks a temporary file, which the
system unlocks when it dies, so that others on the same machine need not wait for the timeout.

A wrong guess is safe, since the log lets only one process go on. It can cost a tool's result.
"""

import asyncio
import os
import secrets
import sys
import tempfile
import time
from contextlib import suppress
from contextvars import Context
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from toolwire.errors import ToolwireError
from toolwire.stores import Store

if sys.platform != "win32":
    import fcntl

_SECONDS_TO_FORGET = 24 * 3600


class Presence:
    """This process's heartbeat, and its view of the others'."""

    def __init__(self, store: Store, timeout: float) -> None:
        self._store = store
        self._timeout = timeout
        self._interval = timeout / 10
        self._turns = 0
        self._beating: asyncio.Task[None] | None = None
        self._starting = asyncio.Lock()
        self._lock_file: BinaryIO | None = None

    @cached_property
    def id(self) -> str:
        """Drawn at first use, since a server may fork its workers after making a `Runs`."""
        return secrets.token_hex(16)

    async def __aenter__(self) -> None:
        """Be visibly alive for the length of the block."""
        async with self._starting:
            if self._beating is None or self._beating.done():
                self._lock_file = self._lock_file or await asyncio.to_thread(_lock, self.id)
                await self._beat()
                self._beating = asyncio.create_task(self._keep_beating(), context=Context())
        self._turns += 1

    async def __aexit__(self, *_: object) -> None:
        self._turns -= 1

    async def aclose(self) -> None:
        """Let the others know at once that this process runs nothing."""
        if self._lock_file:
            with suppress(OSError):
                os.unlink(self._lock_file.name)
            self._lock_file.close()
        if self._beating:
            self._beating.cancel()
            with suppress(ToolwireError):
                await self._store.patient(0).delete([self.id])
        self._beating = self._lock_file = None

    async def is_alive(self, id: str) -> bool:
        """Whether the process with that id may still be running its turns."""
        if (beat := await self._store.get(id)) is None:
            return False
        if await asyncio.to_thread(_has_died, id):
            await self._store.delete([id])
            return False
        if time.time() < beat["time"] + beat["timeout"]:
            return True
        # The store may just have come back, or the clocks may differ: wait for one more beat.
        await asyncio.sleep(beat["timeout"] / 10 + 1)
        return await self._store.get(id) not in (beat, None)

    async def forget_the_dead(self) -> None:
        """Remove the heartbeats that ran out long ago, which crashed processes leave behind."""
        ids = [*await self._store.listing()]
        beats = zip(ids, await self._store.get_many(ids), strict=True)
        limit = time.time() - _SECONDS_TO_FORGET
        await self._store.delete([id for id, b in beats if b and b["time"] + b["timeout"] < limit])

    async def _beat(self) -> None:
        await self._store.put(self.id, {"time": time.time(), "timeout": self._timeout})

    async def _keep_beating(self) -> None:
        while True:
            await asyncio.sleep(self._interval)
            if not self._turns:
                return
            with suppress(ToolwireError):
                await self._beat()


def _lock_path(id: str) -> Path:
    return Path(tempfile.gettempdir(), f"toolwire-{id}.lock")


def _lock(id: str) -> BinaryIO | None:
    with suppress(OSError):  # A read-only file system leaves the heartbeat.
        if sys.platform != "win32":
            _lock_path(id).touch(0o600, exist_ok=False)
            file = _lock_path(id).open("rb")
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
            except OSError:
                os.unlink(file.name)
                file.close()
                raise
            return file
    return None


def _has_died(id: str) -> bool:
    """True only if the process was on this machine, and its lock is free."""
    if sys.platform != "win32" and id.isalnum():
        with suppress(OSError), _lock_path(id).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            os.unlink(file.name)
            return True
    return False
