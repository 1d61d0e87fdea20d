"""Run generated clients against Gitea, Jupyter Server and Prefect. `make test-servers` calls this.

What PATH lacks is installed into .cache: Gitea from conda-forge, the other servers from PyPI, and
swagger2openapi from npm. Arguments go to pytest.
"""

import os
import shutil
import subprocess
import sys

from scripts.live import ROOT, run

CACHE = ROOT / ".cache" / "servers"
PLACES = [CACHE / "gitea/bin", CACHE / "node_modules/.bin", CACHE / "python/bin"]


def main() -> int:
    path = os.pathsep.join([os.environ["PATH"], *map(str, PLACES)])
    if not shutil.which("gitea", path=path):
        run(
            "micromamba", "create", "-qy", "--prefix", CACHE / "gitea", "-c", "conda-forge", "gitea"
        )
    if not shutil.which("swagger2openapi", path=path):
        run("npm", "install", "--no-audit", "--no-fund", "--prefix", CACHE, "swagger2openapi@7.0.8")
    if not (shutil.which("prefect", path=path) and shutil.which("jupyter-server", path=path)):
        run(sys.executable, "-m", "venv", CACHE / "python")
        run(CACHE / "python/bin/pip", "install", "-q", "jupyter-server==2.21.3", "prefect==3.9.9")
    command = [sys.executable, "-m", "pytest", "-m", "servers", "tests/codegen/servers"]
    return subprocess.call([*command, *sys.argv[1:]], cwd=ROOT, env=os.environ | {"PATH": path})


if __name__ == "__main__":
    sys.exit(main())
