"""Reference data: other people's recordings, tool schemas and API documents, kept outside."""

import json
import os
from functools import cache
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]
ROOT = Path(os.environ.get("TOOLWIRE_REFERENCE", REPO.parent / "shared"))


def reference(name):
    """The path of a reference file. Without it the test skips, or fails where it is required."""
    path = ROOT / name
    if not path.exists():
        stop = pytest.fail if os.environ.get("TOOLWIRE_REQUIRE_REFERENCE") else pytest.skip
        stop(f"no reference data at {path}; set TOOLWIRE_REFERENCE")
    return path


@cache
def json_lines(name):
    with reference(name).open(encoding="utf-8", newline="\n") as lines:
        return [json.loads(line) for line in lines]
