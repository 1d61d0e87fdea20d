"""The manual's code runs, and its links lead somewhere."""

import json
import re

import pytest

from tests.support.manual import run_page
from tests.support.reference import REPO
from toolwire.testing import RawReply

README = REPO / "README.md"
PAGES = [README, *sorted((REPO / "docs").rglob("*.md"))]
# The code in durable.md needs a Temporal server, so tests/temporal runs it.
WITH_CODE = [p for p in PAGES if "```python" in p.read_text("utf-8") and p.name != "durable.md"]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
async def test_the_code_runs(page, client, server, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    server.default = "A scripted answer."
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    await run_page(page, client=client, model=server.model())


async def test_the_embeddings_code_scores_the_texts(client, server, monkeypatch):
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
    monkeypatch.setenv("GEMINI_API_KEY", "dummy")
    for vectors in ([[1, 0], [0, 1]], [[0.5, 0.25]]):
        server.script(RawReply(json.dumps({"embeddings": [{"values": v} for v in vectors]})))
    page = await run_page("docs/embeddings.md", "py", client=client)
    assert page.scores == [0.5, 0.25]


def test_the_readme_links_to_every_page_and_example():
    linked = {REPO / path for path in re.findall(r"\]\((.*?)\)", README.read_text("utf-8"))}
    assert {*PAGES, *(REPO / "examples").glob("*.py")} - linked == {README}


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
