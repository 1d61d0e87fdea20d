"""Run MCP's conformance suite and its reference server against us. `make test-mcp` calls this.

What PATH lacks is installed into .cache: Node.js 22 from conda-forge, and the two packages from
npm. Arguments go to pytest.
"""

import os
import shutil
import subprocess
import sys

from scripts.live import ROOT, run

CACHE = ROOT / ".cache" / "mcp"
PACKAGES = [
    "@modelcontextprotocol/conformance@0.1.16",
    "@modelcontextprotocol/server-everything@2026.8.31",
]


def main() -> int:
    places = [CACHE / "node/bin", CACHE / "node_modules/.bin"]
    os.environ["PATH"] = os.pathsep.join([*map(str, places), os.environ["PATH"]])
    is_recent = ["node", "-e", "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)"]
    if not shutil.which("node") or subprocess.call(is_recent):
        prefix = CACHE / "node"
        run("micromamba", "create", "-qy", "--prefix", prefix, "-c", "conda-forge", "nodejs=22")
    if not (shutil.which("conformance") and shutil.which("mcp-server-everything")):
        run("npm", "install", "--no-audit", "--no-fund", "--prefix", CACHE, *PACKAGES)
    command = [sys.executable, "-m", "pytest", "-m", "interop", "tests/mcp/interop"]
    return subprocess.call([*command, *sys.argv[1:]], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
