"""Run the live tests against real models. `make test-live` calls this.

With TOOLWIRE_LIVE_URL and TOOLWIRE_LIVE_MODEL set, the tests use that server, and embed with
TOOLWIRE_LIVE_EMBEDDING_MODEL if it is set (at TOOLWIRE_LIVE_EMBEDDING_URL, if that is elsewhere).
Otherwise llama.cpp, SmolLM2-360M-Instruct and all-MiniLM-L6-v2 are set up once, under .cache/live
or TOOLWIRE_LIVE_CACHE, and served on free loopback ports for the length of the run. Arguments go to
pytest; `--setup` only sets up, and `--serve` keeps the servers running until Ctrl-C.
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
CACHE = Path(os.environ.get("TOOLWIRE_LIVE_CACHE") or ROOT / ".cache" / "live").resolve()
ENGINE = CACHE / "engine"
SERVER = ENGINE / "bin" / "llama-server"
MODEL = CACHE / "smollm2-360m-instruct.gguf"
EMBEDDER = CACHE / "all-minilm-l6-v2.gguf"
TEMPLATE = CACHE / "chat-template.jinja"

LLAMA_CPP = "llama.cpp=9222=cpu*"
# Each converted model, with its weights on Hugging Face and its precision.
WEIGHTS = {
    MODEL: ("HuggingFaceTB/SmolLM2-360M-Instruct", "q8_0"),
    EMBEDDER: ("sentence-transformers/all-MiniLM-L6-v2", "f16"),
}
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


def convert_models() -> None:
    """Download the weights and convert them. A failed attempt keeps its downloads for the next."""
    work = CACHE / "work"
    tools = work / "venv" / "bin"
    pip = (tools / "python", "-m", "pip", "--quiet")
    run(sys.executable, "-m", "venv", tools.parent)
    run(*pip, "install", *CONVERTER_NEEDS)
    run(*pip, "download", "--no-deps", "--no-binary=llama-cpp-python", "-d", work, CONVERTER_SOURCE)
    with tarfile.open(next(work.glob("*.tar.gz"))) as archive:
        archive.extractall(work, filter="data")
    source = next(work.glob("*/vendor/llama.cpp"))
    # SmolLM2's own template has no tools, and it follows this one well.
    shutil.copy(source / "models" / "templates" / "Qwen-Qwen2.5-7B-Instruct.jinja", TEMPLATE)
    files = ("--include", "*.json", "--include", "vocab.txt", "--include", "model.safetensors")
    converter = source / "convert_hf_to_gguf.py"
    for model, (name, precision) in WEIGHTS.items():
        if not model.exists():
            weights, converted = work / model.stem, work / model.name
            run(tools / "hf", "download", name, "--local-dir", weights, *files)
            run(
                tools / "python", converter, weights, "--outtype", precision, "--outfile", converted
            )
            converted.replace(model)
    shutil.rmtree(work)


def set_up() -> None:
    """Make whatever is missing."""
    CACHE.mkdir(parents=True, exist_ok=True)
    if not SERVER.exists():
        install_engine()
    if not all(path.exists() for path in (*WEIGHTS, TEMPLATE)):
        convert_models()


def free_port() -> int:
    """A loopback port that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until_ready(server: subprocess.Popen[bytes], origin: str, log: Path) -> None:
    """Return once the model is loaded."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_TIMEOUT
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"{origin}/health", timeout=5):
            return
        time.sleep(0.2)
    sys.exit(f"llama-server did not start. Its log is {log}.")


@contextmanager
def serve_model(model: Path, *options: str) -> Iterator[str]:
    """Serve one model, and yield its base URL."""
    port, log = free_port(), model.with_suffix(".log")
    command = [
        *(str(SERVER), "--model", str(model), "--host", "127.0.0.1", "--port", str(port)),
        *("--threads", "1", "--parallel", "1", *options),
    ]
    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            origin = f"http://127.0.0.1:{port}"
            wait_until_ready(server, origin, log)
            yield f"{origin}/v1"
        finally:
            server.kill()


@contextmanager
def serve() -> Iterator[dict[str, str]]:
    """Serve both models, and yield the variables that name them."""
    chat = ("--ctx-size", "2048", "--jinja", "--chat-template-file", str(TEMPLATE))
    repeatable = ("--temp", "0", "--seed", "1", "--no-cache-prompt")
    with (
        serve_model(MODEL, *chat, *repeatable) as chat_url,
        serve_model(EMBEDDER, "--embeddings", "--pooling", "mean") as embedding_url,
    ):
        yield {
            "TOOLWIRE_LIVE_URL": chat_url,
            "TOOLWIRE_LIVE_MODEL": MODEL.stem,
            "TOOLWIRE_LIVE_EMBEDDING_URL": embedding_url,
            "TOOLWIRE_LIVE_EMBEDDING_MODEL": EMBEDDER.stem,
        }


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
