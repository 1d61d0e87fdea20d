"""What the benchmarks send and expect. A model's name tells the server what to answer."""


def model_name(deltas, gap_ms=0, kind="text"):
    return f"{kind}-{deltas}-{gap_ms}"


def words(count):
    return [f" w{number % 997}" for number in range(count)]


def turns(messages):
    """Four messages each: a question, a call, its result and an answer."""
    prose = "The quick brown fox jumps over the lazy dog. " * 5
    return [
        (f"{n}? {prose}", f"call_{n}", "tool_0", f'{{"query":"item {n}"}}', prose, f"{n}. {prose}")
        for n in range(messages // 4)
    ]


def tools(count):
    properties = {
        "query": {"type": "string", "description": "What to look for."},
        "limit": {"type": "integer", "minimum": 1, "description": "How many to return."},
        "order": {"type": "string", "enum": ["newest", "oldest", "best"]},
        "tags": {"type": "array", "items": {"type": "string"}},
    }
    schema = {"type": "object", "properties": properties, "required": ["query"]}
    return [
        {"name": f"tool_{n}", "description": f"Searches source {n}.", "parameters": schema}
        for n in range(count)
    ]
