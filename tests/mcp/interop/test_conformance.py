"""The client scenarios of `@modelcontextprotocol/conformance`."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.interop

CLIENT = shlex.join([sys.executable, str(Path(__file__).with_name("conformance_client.py"))])
# The SDK's default checks are stricter than these. docs/mcp.md has the reasons.
FAILING = {"auth/basic-cimd", "auth/2025-03-26-oauth-metadata-backcompat"}


def conformance(*arguments, cwd):
    command = ["conformance", *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=120)


def test_every_client_scenario(tmp_path):
    scenarios = re.findall(r"- (\S+)", conformance("list", "--client", cwd=tmp_path).stdout)
    outcomes = {
        name: conformance("client", "--command", CLIENT, "--scenario", name, cwd=tmp_path)
        for name in scenarios
    }
    failed = {name: done.stderr[-2000:] for name, done in outcomes.items() if done.returncode}
    assert len(scenarios) == 26
    assert failed.keys() == FAILING, failed
