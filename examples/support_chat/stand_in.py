"""Plays the model, so that the example needs no key."""

from toolwire.testing import Call, Drip, ReceivedRequest, Reply

HELP = "I am a stand-in for a model. Ask me for a refund, to see a handoff and an approval. "
TRY = "While I write, you can reload the page, close it, or press Stop. No word will be lost."


def reply(request: ReceivedRequest) -> Reply:
    last, [tool] = str(request.json["input"][-1]).lower(), request.json["tools"]
    if "refunded" in last or "declined" in last:
        return Reply("It is on its way." if "refunded" in last else "I have not refunded it.")
    if "refund" in last or "function_call_output" in last:
        arguments = {"order": 1042, "dollars": 59} if tool["name"] == "refund" else {}
        return Reply(calls=[Call(tool["name"], arguments)])
    has_file = "input_image" in last or "input_file" in last
    return Reply("Thank you, I have your file." if has_file else HELP + TRY, fault=Drip(delay=0.12))
