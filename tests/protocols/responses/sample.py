"""A reply with reasoning, text and two calls, and the means to write others."""

import json

from toolwire.providers import OpenAI


def model_for(url):
    return OpenAI(api_key="dummy", base_url=url).responses("gpt-5.5")


def event(kind, **fields):
    data = json.dumps({"type": f"response.{kind}", **fields}, ensure_ascii=False)
    return f"event: response.{kind}\ndata: {data}\n\n".encode("utf-8", "backslashreplace")


def response(*output, **fields):
    return {"id": "resp_1", "model": "gpt-5.5", "status": "completed", "output": output, **fields}


def completed(*output, **fields):
    return event("completed", response=response(*output, **fields))


def message(text, id="msg_1", annotations=(), **fields):
    content = [{"type": "output_text", "text": text, "annotations": annotations}]
    return {"type": "message", "id": id, "role": "assistant", "content": content, **fields}


def call(arguments, id="1", name="weather", **fields):
    ids = {"id": f"fc_{id}", "call_id": f"call_{id}"}
    return {"type": "function_call", **ids, "name": name, "arguments": arguments, **fields}


REASONING = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "Two cities."}],
    "encrypted_content": "BLOB",
}
OUTPUT = [
    REASONING,
    message("Grüße,\u2028 😀", phase="commentary"),
    call('{"city":"Köln"}'),
    call('{"city":"東京"}', "2"),
]
USAGE = {
    "input_tokens": 20,
    "input_tokens_details": {"cached_tokens": 8, "cache_write_tokens": 4},
    "output_tokens": 9,
    "output_tokens_details": {"reasoning_tokens": 3},
}
EVENTS = [
    event("created", response=response(status="in_progress")),
    event("output_item.added", output_index=0, item={**REASONING, "encrypted_content": "BL"}),
    event("reasoning_summary_text.delta", output_index=0, delta="Two "),
    event("reasoning_summary_text.delta", output_index=0, delta="cities."),
    event("output_item.done", output_index=0, item=REASONING),
    event("output_item.added", output_index=1, item=message("")),
    event("output_text.delta", output_index=1, content_index=0, delta="Grüße,"),
    event("output_text.delta", output_index=1, content_index=0, delta="\u2028 😀"),
    event("output_item.done", output_index=1, item=OUTPUT[1]),
    event("output_item.added", output_index=2, item=call("")),
    event("output_item.added", output_index=3, item=call("", "2")),
    event("function_call_arguments.delta", output_index=2, delta='{"city":'),
    event("function_call_arguments.delta", output_index=3, delta='{"city":"東京"}'),
    event("function_call_arguments.delta", output_index=2, delta='"Köln"}'),
    event("output_item.done", output_index=2, item=OUTPUT[2]),
    event("output_item.done", output_index=3, item=OUTPUT[3]),
    completed(*OUTPUT, usage=USAGE),
]
PLAIN = json.dumps(response(*OUTPUT, usage=USAGE)).encode()
