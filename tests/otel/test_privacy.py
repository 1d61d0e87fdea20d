import logging

import pytest

from toolwire import Message, ProviderError, Request, hooks
from toolwire.testing import ErrorReply


@pytest.mark.parametrize("status", [400, 404, 500])
async def test_a_prompt_that_a_provider_quotes_is_in_no_log_or_span(
    client, server, spans, caplog, status
):
    caplog.set_level(logging.DEBUG, "toolwire")
    server.default = ErrorReply(status, "Invalid input: PRIVATE", code="PRIVATE")
    history = ["PRIVATE", Message.assistant("Noted. " * 200), "More.", Message.assistant("Yes.")]
    run = client.run(
        server.model(),
        Request([*history, "Go."]),
        before_step=hooks.compact(client, above=50),
        on_error=hooks.fallback(server.model("messages")),
    )
    with pytest.raises(ProviderError, match="PRIVATE"):
        await run.result()
    assert any(span.name == "compaction" for span in spans())
    assert "PRIVATE" not in caplog.text + "".join(span.to_json() for span in spans())
