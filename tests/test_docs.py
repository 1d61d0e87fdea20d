"""The manual's code runs, and its links lead somewhere."""

import asyncio
import json
import re

import pytest

from tests.support.manual import run_page
from tests.support.reference import REPO
from toolwire.testing import Call, RawReply, Reply

README = REPO / "README.md"
PAGES = [README, *sorted((REPO / "docs").rglob("*.md"))]
# The code in durable.md needs a Temporal server, so tests/temporal runs it.
WITH_CODE = [p for p in PAGES if "```python" in p.read_text("utf-8") and p.name != "durable.md"]


def answer(request):
    return '{"name": "Ada"}' if b"first program" in request.body else "A scripted answer."


@pytest.fixture
def reader(server, monkeypatch, tmp_path):
    """A reader's directory and keys, with every provider that the pages call at `server`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "receipt.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (tmp_path / "policy.pdf").write_bytes(b"%PDF-1.4")
    server.default = answer
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
        monkeypatch.setenv(f"{provider}_API_KEY", "dummy")


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
async def test_the_code_runs(page, reader):
    await run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_first_code_is_a_whole_program(page):
    if first := re.search(r"^```py.*?\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        code = compile(first[1], page.name, "exec")  # Refuses an `await` outside a function.
        assert "import " in first[1]
        assert "main" not in code.co_names or "asyncio.run(main(" in first[1]


@pytest.mark.parametrize(("typed", "told"), [("y", "was refunded"), ("n", "Not allowed")])
async def test_the_stored_run_asks_first(reader, server, monkeypatch, tmp_path, typed, told):
    server.script(Reply(calls=[Call("refund", {"order": 7})]))
    (tmp_path / "typed").write_text(f"{typed}\n")
    with await asyncio.to_thread(open, tmp_path / "typed") as keyboard:
        monkeypatch.setattr("sys.stdin", keyboard)
        await run_page("docs/stored-runs.md")
    assert told in server.requests[1].json["input"][-1]["output"]


async def test_the_embeddings_code_scores_the_texts(server, monkeypatch, capsys):
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
    monkeypatch.setenv("GEMINI_API_KEY", "dummy")
    for vectors in ([[1, 0], [0, 1]], [[0.5, 0.25]]):
        server.script(RawReply(json.dumps({"embeddings": [{"values": v} for v in vectors]})))
    await run_page("docs/embeddings.md", "py")
    assert capsys.readouterr().out == "[0.5, 0.25]\n"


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
