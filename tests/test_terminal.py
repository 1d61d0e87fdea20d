import asyncio
import os
import pty
import signal
import sys
from asyncio.subprocess import PIPE

import pytest

PROGRAM = """
import asyncio
import signal
from toolwire.terminal import confirm

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.

async def main():
    print(*await asyncio.gather(confirm("One?\\n\\x1b[8m"), confirm("Two?")))

asyncio.run(main())
"""


def start(stdin):
    command = [sys.executable, "-c", PROGRAM]
    return asyncio.create_subprocess_exec(*command, stdin=stdin, stdout=PIPE, stderr=PIPE)


async def test_questions_are_escaped_and_come_in_turn_and_no_answer_is_no():
    shown, _ = await (await start(PIPE)).communicate(b" Yes\r\n")
    assert shown == b"One?\\n\\x1b[8m [y/N] Two? [y/N] True False\n"


async def test_what_was_typed_ahead_is_no_answer():
    ours, theirs = pty.openpty()
    os.write(ours, b"y\ny\n")
    process = await start(theirs)
    for answer in (b"n\n", b"y\n"):
        await process.stdout.readuntil(b"[y/N] ")
        os.write(ours, answer)
    assert await process.communicate() == (b"False True\n", b"")
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("connect", [pty.openpty, os.pipe])
async def test_ctrl_c_ends_a_question(connect):
    ends = connect()
    process = await start(ends[connect is pty.openpty])
    await process.stdout.readuntil(b"[y/N] ")
    process.send_signal(signal.SIGINT)
    await process.communicate()
    assert process.returncode == -signal.SIGINT
    os.close(ends[0]), os.close(ends[1])
