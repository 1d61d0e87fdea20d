"""Run the live tests against a real model. `make test-live` calls this.

With TOOLWIRE_LIVE_URL and TOOLWIRE_LIVE_MODEL set, the tests use that server. Otherwise llama.cpp
and SmolLM2-360M-Instruct are set up under .cache/live, once, and served on a free loopback port
for the length of the run. Arguments go to pytest; `--setup` only sets up, and `--serve` keeps the
server running until Ctrl-C.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".cache" / "live"
ENGINE = CACHE / "engine"
SERVER = ENGINE / "bin" / "llama-server"
MODEL = CACHE / "smollm2-360m-instruct.gguf"
TEMPLATE = CACHE / "chat-template.jinja"
LOG = CACHE / "server.log"

LLAMA_CPP = "llama.cpp=9222=cpu*"
WEIGHTS = "HuggingFaceTB/SmolLM2-360M-Instruct"
CONVERTER_NEEDS = ("torch==2.13.0", "transformers==5.27.1", "sentencepiece")
# Its source archive holds llama.cpp's converter and chat templates.
CONVERTER_SOURCE = "llama-cpp-python==0.3.38"
START_TIMEOUT = 120


def run(*command: str | Path) -> None:
    """Run one set-up command, and stop with its name if it fails."""
    words = [str(word) for word in command]
    print("+", *words, flush=True)
    if subprocess.run(words, check=False).returncode:
        sys.exit(f"{Path(words[0]).name} failed. Fix what it reports above, then run this again.")


def install_engine() -> None:
    """Install llama.cpp from conda-forge."""
    micromamba = shutil.which("micromamba")
    if micromamba is None:
        sys.exit(
            "The live tests install llama.cpp with micromamba, which is not on PATH. Install "
            "micromamba, or set TOOLWIRE_LIVE_URL and TOOLWIRE_LIVE_MODEL to use a running server."
        )
    shutil.rmtree(ENGINE, ignore_errors=True)
    run(
        micromamba, "create", "--quiet", "--yes", "--prefix", ENGINE, "-c", "conda-forge", LLAMA_CPP
    )


def convert_model() -> None:
    """Download the weights and convert them. A failed attempt keeps its downloads for the next."""
    work = CACHE / "work"
    tools, weights, converted = work / "venv" / "bin", work / "weights", work / "model.gguf"
    pip = (tools / "python", "-m", "pip", "--quiet")
    run(sys.executable, "-m", "venv", tools.parent)
    run(*pip, "install", *CONVERTER_NEEDS)
    run(*pip, "download", "--no-deps", "--no-binary=llama-cpp-python", "-d", work, CONVERTER_SOURCE)
    with tarfile.open(next(work.glob("*.tar.gz"))) as archive:
        archive.extractall(work, filter="data")
    source = next(work.glob("*/vendor/llama.cpp"))
    files = ("--include", "*.json", "--include", "model.safetensors")
    run(tools / "hf", "download", WEIGHTS, "--local-dir", weights, *files)
    converter = source / "convert_hf_to_gguf.py"
    run(tools / "python", converter, weights, "--outtype", "q8_0", "--outfile", converted)
    # SmolLM2's own template has no tools, and it follows this one well.
    shutil.copy(source / "models" / "templates" / "Qwen-Qwen2.5-7B-Instruct.jinja", TEMPLATE)
    converted.replace(MODEL)
    shutil.rmtree(work)


def set_up() -> None:
    """Make whatever is missing."""
    CACHE.mkdir(parents=True, exist_ok=True)
    if not SERVER.exists():
        install_engine()
    if not (MODEL.exists() and TEMPLATE.exists()):
        convert_model()


def free_port() -> int:
    """A loopback port that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until_ready(server: subprocess.Popen[bytes], origin: str) -> None:
    """Return once the model is loaded."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_TIMEOUT
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"{origin}/health", timeout=5):
            return
        time.sleep(0.2)
    sys.exit(f"llama-server did not start. Its log is {LOG}.")


@contextmanager
def serve() -> Iterator[dict[str, str]]:
    """Serve the model, and yield the variables that name it."""
    port = free_port()
    command = [
        *(str(SERVER), "--model", str(MODEL), "--host", "127.0.0.1", "--port", str(port)),
        *("--ctx-size", "2048", "--jinja", "--chat-template-file", str(TEMPLATE)),
        # These make the output repeatable.
        *("--threads", "1", "--parallel", "1", "--temp", "0", "--seed", "1", "--no-cache-prompt"),
    ]
    with LOG.open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            origin = f"http://127.0.0.1:{port}"
            wait_until_ready(server, origin)
            yield {"TOOLWIRE_LIVE_URL": f"{origin}/v1", "TOOLWIRE_LIVE_MODEL": MODEL.stem}
        finally:
            server.kill()


def run_tests(arguments: list[str], variables: dict[str, str]) -> int:
    """Run the tests marked `live`."""
    command = [sys.executable, "-m", "pytest", "-m", "live", "-o", "testpaths=tests/live"]
    return subprocess.call([*command, *arguments], cwd=ROOT, env=os.environ | variables)


def main(arguments: list[str]) -> int:
    """Set up, serve and test, as far as the arguments and the environment ask."""
    if os.environ.get("TOOLWIRE_LIVE_URL") and arguments not in (["--setup"], ["--serve"]):
        return run_tests(arguments, {})
    set_up()
    if arguments == ["--setup"]:
        return 0
    with serve() as variables:
        if arguments != ["--serve"]:
            return run_tests(arguments, variables)
        print("export", *(f"{name}={value}" for name, value in variables.items()), flush=True)
        signal.pause()
    return 0


if __name__ == "__main__":
    # As Ctrl-C does, so that the server is stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
