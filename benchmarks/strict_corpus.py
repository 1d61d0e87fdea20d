"""How many real tools convert to strict, at what cost, and what the policies add to a request.

Usage: python benchmarks/strict_corpus.py TOOLS.jsonl

Each line of the file is a tool with an `input_schema`.
"""

import json
import statistics
import sys
import time
import timeit
from functools import partial
from pathlib import Path

from toolwire import Message, Replay, Request, Text, Tool, policy
from toolwire.errors import SchemaError
from toolwire.providers import OpenAI
from toolwire.strict import DIALECTS, convert


def conversions(schemas):
    print("dialect    valid  converted  refused  median ms  bytes after/before")
    for dialect in DIALECTS:
        valid, before, after, times = 0, 0, 0, []
        for schema in schemas:
            start = time.process_time()
            try:
                conversion = convert(schema, dialect)
            except SchemaError:
                continue
            times.append(time.process_time() - start)
            valid += not conversion.changes
            before += len(json.dumps(schema))
            after += len(json.dumps(conversion.schema))
        print(
            f"{dialect:<10} {valid:>5} {len(times) - valid:>10} {len(schemas) - len(times):>8}"
            f" {statistics.median(times) * 1000:>10.2f} {after / before:>19.2f}"
        )


def policies(schemas):
    step = max(1, len(schemas) // 50)
    tools = [Tool.from_schema(f"t{n}", schema) for n, schema in enumerate(schemas[::step][:50])]
    messages = []
    for n in range(100):
        answer = Text("Answer", replay=Replay("openai", "responses", {"id": f"msg_{n}"}))
        messages += [Message.user("Question"), Message.assistant(answer)]
    request = Request(messages, tools=tools)
    model = OpenAI(api_key="unused").responses("model")
    print(f"\nms per request of {len(messages)} messages and {len(tools)} tools, after the first")
    for name in ("codex_parity", "auto_strict", "repair_or_omit"):
        apply = partial(getattr(policy, name), request, model)
        apply()
        best = min(timeit.repeat(apply, number=20, repeat=10, timer=time.process_time)) / 20
        print(f"{name:<15} {best * 1000:.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    lines = Path(sys.argv[1]).read_bytes().splitlines()
    corpus = [json.loads(line)["input_schema"] for line in lines if line.strip()]
    conversions(corpus)
    policies(corpus)
