"""Labels each line of standard input, a bounded number at a time, and writes JSON Lines.

python examples/batch.py openai:gpt-5.5 < reviews.txt
"""

import argparse
import asyncio
import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Literal

from toolwire import (
    AuthenticationError,
    Client,
    ConfigurationError,
    Model,
    Output,
    QuotaError,
    Request,
    ToolwireError,
    providers,
)


@dataclass
class Label:
    sentiment: Literal["positive", "neutral", "negative"]
    topics: list[str]


async def label(client: Client, model: Model, review: str) -> dict[str, object]:
    request = Request(review, system="Label this review.", output=Output(Label, strict=True))
    try:  # An answer that was cut off or refused raises too.
        return asdict((await client.generate(model, request)).output)
    except (AuthenticationError, ConfigurationError, QuotaError):
        raise  # Every other line would fail in the same way.
    except ToolwireError as error:
        return {"error": f"{type(error).__name__}: {error}"}


async def label_all(model: Model, lines: Iterable[str], concurrency: int) -> None:
    # The workers share one iterator, so memory does not grow with the input.
    reviews = ((number, line.strip()) for number, line in enumerate(lines, 1) if line.strip())

    async def worker(client: Client) -> None:
        for number, review in reviews:
            print(json.dumps({"line": number, **await label(client, model, review)}), flush=True)

    async with Client(max_retries=5, total_timeout=300) as client, asyncio.TaskGroup() as group:
        for _ in range(concurrency):
            group.create_task(worker(client))


def read_lines() -> Iterator[str]:
    with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as lines:
        for line in lines:
            if "\0" in line:  # UTF-16, or binary data.
                raise UnicodeError
            yield line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=providers.model)
    parser.add_argument("--concurrency", type=int, default=8)
    args = parser.parse_args()
    try:
        asyncio.run(label_all(args.model, read_lines(), args.concurrency))
    except* UnicodeError:
        sys.exit("The input is not UTF-8 text. Convert it, or save it as such.")
    except* ToolwireError as errors:
        sys.exit(str(errors.exceptions[0]))


if __name__ == "__main__":
    main()
