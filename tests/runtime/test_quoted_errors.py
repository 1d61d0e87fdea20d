"""Model text that a server quotes in an error does not choose the error's class."""

import pytest

from toolwire import Client, ProviderError, ServerError
from toolwire.testing import ErrorReply


@pytest.mark.parametrize(
    "words", ["maximum context length exceeded", "credit balance is too low", "invalid schema"]
)
@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (500, "error parsing tool call: raw='%s]', err=invalid character ']'", ServerError),
        (500, "Failed to parse input at pos 12: <tool_call>%s", ServerError),
        (500, "Failed to parse tool call arguments as JSON: last read: '%s'", ServerError),
        (400, "Invalid JSON [type=json_invalid, input_value='%s', input_type=str]", ProviderError),
    ],
)
async def test_a_quotation_is_no_evidence(server, words, status, message, kind):
    server.script(ErrorReply(status, message % words))
    async with Client(max_retries=0) as client:
        with pytest.raises(ProviderError, match=words) as caught:
            await client.generate(server.model("chat"), "Hi.")
    assert type(caught.value) is kind
