"""A single call loads only what it uses."""

import subprocess
import sys

PROGRAM = """
import sys, toolwire
toolwire.Client().prepare(toolwire.providers.model("openai:gpt-5.5"), "Hi")
print(*sys.modules)
assert {*toolwire.__all__} <= {*dir(toolwire)}
from toolwire import *
"""
UNUSED = ("toolwire.loop", "toolwire.profiles.claude", "toolwire.strict", "toolwire.wire.gemini")


def test_a_single_call_imports_no_loop_and_no_other_family():
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True
    )
    loaded = done.stdout.split()
    assert "toolwire.profiles.gpt" in loaded
    assert [name for name in loaded if name.startswith(UNUSED)] == []
    ours = [name for name in loaded if name.startswith("toolwire.")]
    assert [name for name in ours if "importing" in name] == []
