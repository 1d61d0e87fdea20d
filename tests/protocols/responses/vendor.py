"""OpenAI's own definition of a request, and where we depart from it on purpose."""

import copy

from tests.support import vendor


def violations(body):
    body = copy.deepcopy(body)
    for tool in body.get("tools", []):
        # The document requires `strict`, but the API reads its absence as a third state.
        if tool["type"] == "function":
            tool.setdefault("strict", None)
    for item in body["input"]:
        # The document requires an id here, but an unstored id gives 404: `codex_parity` strips it.
        if item["type"] == "reasoning":
            item.setdefault("id", "rs")
        # The document requires a `request_id` that it never defines.
        if item["type"] == "mcp_approval_response":
            item.setdefault("request_id", "")
    return vendor.violations("openai-2026-08-21.json", "CreateResponse", body)
