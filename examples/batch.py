"""Labels each line of standard input, and writes JSON Lines. A progress bar shows the cost so far.

pip install '.[prices]' tqdm
python examples/batch.py openai:gpt-5.5 --store sqlite:///labels.db < reviews.txt

With a store, run it again after a crash and it goes on, counting only the new cost.
Add --batch to wait and pay less.
"""

import argparse
import asyncio
import json
import sys
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Literal

from tqdm import tqdm

from toolwire import Charge, Client, Output, Pace, Request, ToolwireError, providers
from toolwire.prices import price


@dataclass
class Label:
    sentiment: Literal["positive", "neutral", "negative"]
    topics: list[str]


OUTPUT = Output(Label, strict=True)


async def label_all(reviews: dict[int, str], args: argparse.Namespace) -> None:
    requests = (
        (number, Request(review, system="Label this review.", output=OUTPUT))
        for number, review in reviews.items()
    )
    bar, spent, unpriced = tqdm(total=len(reviews)), Decimal(0), 0

    def count(charge: Charge) -> None:
        nonlocal spent, unpriced
        cost = price(charge)
        spent, unpriced = spent + (cost or 0), unpriced + (cost is None)
        unknown = f" + {unpriced} of unknown price" if unpriced else ""
        bar.set_postfix_str(f"${spent:.4f}{unknown}", refresh=False)

    with bar:
        async with (
            Client(pace=Pace(concurrency=args.concurrency), on_charge=count) as client,
            client.map(args.model, requests, batch=args.batch, store=args.store) as job,
        ):
            async for number, outcome in job:
                if isinstance(outcome, ToolwireError):  # Also an answer that was cut off.
                    row = {"error": f"{type(outcome).__name__}: {outcome}"}
                else:
                    row = asdict(outcome.output)
                print(json.dumps({"line": number, **row}), flush=True)
                bar.update()


def read_reviews() -> dict[int, str]:
    text = sys.stdin.buffer.read().decode("utf-8-sig")
    if "\0" in text:  # UTF-16, or binary data.
        sys.exit("The input is not UTF-8 text: it has NUL characters. Convert it, or remove them.")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return {number: line.strip() for number, line in enumerate(lines, 1) if line.strip()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=providers.model)
    parser.add_argument("--store", help="a directory, or a URL such as sqlite:///labels.db")
    parser.add_argument("--batch", action="store_true", help="use the provider's batch API")
    parser.add_argument("--concurrency", type=int, help="the most calls at once")
    args = parser.parse_args()
    try:
        asyncio.run(label_all(read_reviews(), args))
    except UnicodeError:
        sys.exit("The input is not UTF-8 text. Convert it, or save it as such.")
    except ToolwireError as error:  # Every other line would have failed in the same way.
        sys.exit(str(error))


if __name__ == "__main__":
    main()
