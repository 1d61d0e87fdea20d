"""The generator's tutorial, followed step by step."""

import re
import shlex
import subprocess
import sys

from tests.codegen.support import run, save
from tests.support.reference import REPO


def test_each_command_prints_what_the_page_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (REPO / "docs/generator-tutorial.md").read_text(encoding="utf-8")
    statuses = []
    for title, text in re.findall(r'```\w+(?: title="(.*?)")?\n(.*?)```', page, re.DOTALL):
        if title:
            save(tmp_path / title, text)
            if title == "accepted.txt":
                statuses.append(run("diff", "--target", "notes", "notes.yaml"))
                capsys.readouterr()
            continue
        command, _, shown = text.partition("\n")
        _, program, *arguments = shlex.split(command)
        if program == "python":
            assert subprocess.check_output([sys.executable, *arguments], text=True) == shown
        else:
            statuses.append(run(*arguments))
            assert capsys.readouterr().out == shown
    assert statuses == [0, 1, 0, 0]
