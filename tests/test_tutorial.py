"""The tutorial works as it says: as one file, run with Python and then with pytest."""

import re
import subprocess
import sys

from tests.support.reference import REPO


def test_the_tutorial_runs_and_passes_its_own_test(tmp_path):
    page = (REPO / "docs/tutorial.md").read_text("utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    (tmp_path / "support.py").write_text("\n\n".join(blocks), "utf-8")

    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    assert python("support.py").stdout.splitlines() == [
        "Hello! stop",
        "You can return anything within thirty days.",
        "done It has been delivered.",
        "['no key', True]",
        "pending [{'order': 7, 'reason': 'not given'}]",
        "done Your refund is on its way.",
    ]
    assert "1 passed" in python("-m", "pytest", "support.py").stdout
