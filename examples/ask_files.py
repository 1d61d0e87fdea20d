"""Answers questions about the files in a folder, and remembers the conversation between runs.

python examples/ask_files.py openai:gpt-5.5 . "What licence does this project have?"
"""

import argparse
import asyncio
from pathlib import Path

import toolwire
from toolwire import Client, Message, Request, TextDelta, Tool, ToolContext, ToolError, providers
from toolwire.policy import auto_strict


def inside(root: Path, path: str) -> Path:
    """The model chooses `path`, so it must not lead out of the folder."""
    target = (root / path).resolve()
    if not target.is_relative_to(root):
        raise ToolError(f"{path} is outside the folder.")
    return target


@Tool.make
def list_folder(root: ToolContext[Path], path: str = ".") -> list[str]:
    """The names in a folder."""
    try:
        return sorted(entry.name for entry in inside(root.value, path).iterdir())
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}") from None


@Tool.make
def read_file(root: ToolContext[Path], path: str, max_characters: int = 4000) -> str:
    """The start of a text file."""
    try:
        with inside(root.value, path).open(encoding="utf-8", errors="replace") as file:
            return file.read(max(0, max_characters))
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}") from None


async def ask(model: toolwire.Model, root: Path, messages: list[Message]) -> list[Message]:
    request = Request(messages, system="Answer from the files.", tools=[list_folder, read_file])
    async with Client(policy=auto_strict) as client:
        async with client.run(model, request, context=root) as run:
            async for event in run:
                if isinstance(event, TextDelta):
                    print(event.text, end="", flush=True)
            print()
            return (await run.result()).messages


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
    messages = asyncio.run(ask(args.model, args.folder.resolve(), [*earlier, question]))
    if args.history:
        args.history.write_text(toolwire.dumps(messages), encoding="utf-8")


if __name__ == "__main__":
    main()
