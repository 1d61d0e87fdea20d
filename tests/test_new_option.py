"""An option added to a schema is usable after regenerating, with no hand-written change."""

import asyncio
import os
import shutil
import subprocess
import sys

from tests.support.reference import REPO

PROGRAM = """
import asyncio, sys
from toolwire import Client, Request
from toolwire.providers import OpenAI
from toolwire.wire.openai_responses import ResponsesOptions

async def main():
    model = OpenAI(api_key="dummy", base_url=sys.argv[1]).responses("m")
    async with Client() as client:
        await client.generate(model, Request("Hi", options=ResponsesOptions(tone_of_voice="dry")))

asyncio.run(main())
"""


async def test_a_new_option_reaches_the_wire(tmp_path, server):
    def python(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path / "src")}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment).returncode

    for folder in ("src", "schemas"):
        shutil.copytree(REPO / folder, tmp_path / folder, ignore=lambda *_: ["__pycache__"])
    shutil.copy(REPO / "pyproject.toml", tmp_path)
    schema = tmp_path / "schemas/openai-responses.yaml"
    old = "        top_logprobs:"
    new = f"        toneOfVoice: {{type: string, enum: [dry, warm]}}\n{old}"
    schema.write_text(schema.read_text().replace(old, new))

    generate = ["-m", "toolwire_codegen", "generate", "--target", "openai-responses"]
    assert python(*generate, "--check") == 1
    assert python(*generate) == 0
    server.script("Hello")
    assert await asyncio.to_thread(python, "-c", PROGRAM, server.url) == 0
    assert server.requests[0].json["toneOfVoice"] == "dry"
