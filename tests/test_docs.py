"""The manual's code runs, and its links lead somewhere."""

import ast
import asyncio
import inspect
import re
import sys
import types

import pytest

from tests.support.reference import REPO

PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]
# The code in durable.md needs a Temporal server, so tests/durable runs it.
WITH_CODE = [p for p in PAGES if "```python" in p.read_text("utf-8") and p.name != "durable.md"]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
async def test_the_code_runs(page, client, server, monkeypatch):
    server.default = "A scripted answer."
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    module = types.ModuleType("manual")
    monkeypatch.setitem(sys.modules, "manual", module)
    vars(module).update(client=client, model=server.model())
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    assert blocks
    for block in blocks:
        code = compile(block, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if code.co_flags & inspect.CO_COROUTINE:
            await eval(code, vars(module))
        else:  # In a thread, where it may call asyncio.run.
            await asyncio.to_thread(exec, code, vars(module))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", prose)
    ):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
