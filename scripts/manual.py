"""MkDocs hooks that add the README, the changelog, the examples and the API reference to docs/.

The pages link to each other as files of the repository, so links that leave docs/ are rewritten.
A public name with no docstring is a warning, which fails a strict build.
"""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import get_plugin_logger
from mkdocs.structure.files import File, Files

from tests.public.names import MODULES, exported

REPO = Path(__file__).parent.parent
EXAMPLES = [path.relative_to(REPO) for path in sorted(REPO.glob("examples/*.py"))]
EXAMPLES.append(Path("examples/support_chat/app.py"))
MODULE_HEADING = """---
title: {0}
---
::: {0}
    options: {{members: false, heading_level: 1, heading: {0}}}"""

log = get_plugin_logger("manual")


def on_config(config: MkDocsConfig) -> None:
    assert config.nav is not None
    config.nav += [
        {"Examples": [path.with_suffix(".md").as_posix() for path in EXAMPLES]},
        {"API reference": [f"api/{name}.md" for name in sorted(MODULES)]},
    ]


def on_files(files: Files, config: MkDocsConfig) -> None:
    readme = (REPO / "README.md").read_text("utf-8")
    pages = {
        "index.md": readme.replace("](docs/", "](").replace("](LICENSE)", "](LICENSE.txt)"),
        "CHANGELOG.md": (REPO / "CHANGELOG.md").read_text("utf-8").replace("](docs/", "]("),
        "LICENSE.txt": (REPO / "LICENSE").read_text("utf-8"),
        **{path.with_suffix(".md").as_posix(): example_page(path) for path in EXAMPLES},
        **dict(reference_pages()),
    }
    for path, content in pages.items():
        files.append(File.generated(config, path, content=content))


def on_page_markdown(markdown: str, **_: Any) -> str:
    # In a table, GitHub needs a `|` in code to be escaped, and Python-Markdown shows the backslash.
    markdown = re.sub(r"^\|.*", lambda row: row[0].replace(r"\|", "|"), markdown, flags=re.M)
    return re.sub(r"\]\((?:\.\./)?((?:\.\./)*examples/[\w/]+)\.py\)", r"](\1.md)", markdown)


def example_page(path: Path) -> str:
    title = path.relative_to("examples").as_posix()
    return f"# {title}\n\n````python\n{(REPO / path).read_text('utf-8')}````\n"


def reference_pages() -> Iterator[tuple[str, str]]:
    """A page for each public module. A name that several export is described on only one."""
    package = griffe.load("toolwire", search_paths=[REPO / "src"])
    described: dict[str, str] = {}
    # The exceptions stay together, under the drawing of their tree.
    for module in sorted(MODULES, key=lambda name: (name != "toolwire.errors", name)):
        own, elsewhere = [], []
        for name in sorted(exported(import_module(module)), key=str.lower):
            path = f"{module}.{name}"
            found = package.modules_collection[path]
            if (home := described.setdefault(found.canonical_path, path)) != path:
                elsewhere.append(f"[`{name}`][{home}]")
                continue
            # Only the main module's classes inherit methods from bases that have no entry.
            own.append(f"::: {path}\n    options: {{inherited_members: {module == 'toolwire'}}}")
            if not module.startswith("toolwire.wire."):  # Generated, so described by their schemas.
                for missing in undocumented(found):
                    log.warning("%s has no docstring.", missing)
        also = [f"It also exports {', '.join(elsewhere)}."] if elsewhere else []
        yield f"api/{module}.md", "\n\n".join([MODULE_HEADING.format(module), *also, *own])


def undocumented(found: griffe.Object | griffe.Alias) -> Iterator[str]:
    """The object and its methods and properties, where they have or inherit no docstring."""
    if not found.docstring:
        yield found.canonical_path
    if not found.is_class:
        return
    for name, member in found.all_members.items():
        if name.startswith("_") or not (member.is_function or "property" in member.labels):
            continue
        inherited = (base.members[name] for base in found.mro() if name in base.members)
        if not any(version.docstring for version in (member, *inherited)):
            yield member.canonical_path
