"""Answers questions about the files in a folder, and remembers the conversation between runs.

python examples/ask_files.py openai:gpt-5.5 . "What licence does this project have?"
"""

import argparse
import asyncio
import os
import sys
import tempfile
from pathlib import Path

import toolwire
from toolwire import (
    Client,
    Message,
    Request,
    RunResult,
    TextDelta,
    Tool,
    ToolContext,
    ToolError,
    printable,
    providers,
)
from toolwire.policy import auto_strict


def inside(root: Path, path: str) -> Path:
    """The model chooses `path`, so it must not lead out of the folder, or to secrets like .env."""
    if "\0" in path:
        raise ToolError("That is not a path.")
    target = (root / path).resolve()
    if not target.is_relative_to(root):
        raise ToolError(f"{path} is outside the folder.")
    names = (*Path(path).parts, *target.relative_to(root).parts)
    if any(name.startswith(".") and name != ".." for name in names):
        raise ToolError(f"{path} is hidden.")
    return target


@Tool.make
def list_folder(root: ToolContext[Path], path: str = ".") -> list[str]:
    """The names in a folder."""
    try:
        names = os.listdir(inside(root.value, path))
        return sorted(name for name in names if not name.startswith("."))
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}") from None


@Tool.make
def read_file(root: ToolContext[Path], path: str, max_characters: int = 4000) -> str:
    """The start of a text file."""
    try:
        with inside(root.value, path).open(encoding="utf-8-sig") as file:
            text = file.read(max(0, max_characters))
            return text + "\n[The file goes on.]" if file.read(1) else text
    except UnicodeDecodeError:
        raise ToolError(f"{path} is not UTF-8 text.") from None
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}") from None


async def ask(model: toolwire.Model, root: Path, messages: list[Message]) -> RunResult:
    request = Request(messages, system="Answer from the files.", tools=[list_folder, read_file])
    async with Client(policy=auto_strict) as client:
        async with client.run(model, request, context=root) as run:
            async for event in run:
                if isinstance(event, TextDelta):
                    print(printable(event.text), end="", flush=True)
            print()
            return await run.result()


def save(path: Path, messages: list[Message]) -> None:
    """Replace the file in one step. `mkstemp` gives it mode 0600, so only its owner can read it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(toolwire.dumps(messages))
    os.replace(draft, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=providers.model)
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    parser.add_argument("--history", type=Path, help="a file to keep the conversation in")
    args = parser.parse_args()
    earlier = []
    if args.history and args.history.exists():
        earlier = toolwire.loads(args.history.read_bytes())
    question = Message.user(args.question)
    result = asyncio.run(ask(args.model, args.folder.resolve(), [*earlier, question]))
    if result.stop_reason != "done":
        sys.exit(f"The model did not finish: {result.stop_reason}")
    if args.history:
        save(args.history.resolve(), result.messages)


if __name__ == "__main__":
    main()
