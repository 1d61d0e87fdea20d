import json
import sys

import pytest

from tests.mcp.support import OPEN, SERVER


@pytest.fixture
def serve(tmp_path):
    """The command of a server that lists these tools, given whole or by name."""

    def command(tools=("echo",)):
        listing = tools and [
            {"name": t, "inputSchema": OPEN} if isinstance(t, str) else t for t in tools
        ]
        path = tmp_path / f"tools {len(list(tmp_path.iterdir()))}.json"
        path.write_text(json.dumps(listing))
        return [sys.executable, "-S", SERVER, str(path)]

    return command
