import io
import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from toolwire.cli import demo, main
from toolwire.terminal import printable


def test_version(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["--version"])
    assert (stop.value.code, capsys.readouterr().out) == (0, f"toolwire {version('toolwire')}\n")


def test_help_lists_the_commands(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    first_words = [line.split()[0] for line in capsys.readouterr().out.splitlines() if line]
    assert {"demo", "chat", "check"} <= set(first_words)


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyboardInterrupt(), 130, ""), (OSError("no \x1b[2J"), 2, "toolwire: no \\x1b[2J\n")],
)
def test_a_failure_has_no_traceback(monkeypatch, capsys, error, status, message):
    async def fail(args):
        raise error

    monkeypatch.setattr(demo, "run", fail)
    assert main(["demo"]) == status
    assert capsys.readouterr().err == message


def test_a_broken_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        command = [sys.executable, "-m", "toolwire", "demo"]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("text", "encoding", "shown"),
    [
        ("a\tb\nc é 😀", "utf-8", "a\tb\nc é 😀"),
        ("\x1b[0m\r\x00\x7f\x9b\u202e", "utf-8", "\\x1b[0m\\r\\x00\\x7f\\x9b\\u202e"),
        ("\ud83d", "utf-8", "\\ud83d"),
        ("é€", "latin-1", "é\\u20ac"),
    ],
)
def test_printable(text, encoding, shown):
    assert printable(text, io.TextIOWrapper(io.BytesIO(), encoding)) == shown
