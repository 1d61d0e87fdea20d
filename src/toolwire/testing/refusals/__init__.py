"""Refusing requests as providers do, with their statuses and codes but our wording."""

from itertools import chain

from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.apis.framing import Api
from toolwire.testing.apis.operations import operation_of
from toolwire.testing.refusals import anthropic, bedrock, google, openai, operations
from toolwire.testing.refusals.common import Errors, invalid, objects
from toolwire.testing.script import ErrorReply, ReceivedRequest
from toolwire.testing.state import ResponseStore


def refusal(api: Api, request: ReceivedRequest, store: ResponseStore) -> ErrorReply | None:
    """The first reason to refuse a request whose body is a JSON object, if there is one."""
    if operation := operation_of(request):
        if error := next(operations.check(api, operation, request), None):
            return error
        request = operations.conversation(api, request)
    match api:
        case "responses":
            errors = openai.responses(request, store)
        case "chat":
            errors = openai.chat(request.json)
        case "messages":
            errors = anthropic.messages(request.json)
        case "gemini":
            errors = google.gemini(request)
        case "converse":
            errors = bedrock.converse(request.json)
    return next(chain(_array_fields(api, request.json), errors), None)


def _array_fields(api: Api, body: JsonObject) -> Errors:
    if api == "gemini":  # It takes a lone object in place of an array.
        return
    for key in ("tools", "messages"):
        if body.get(key) is not None and body[key] != objects(body[key]):
            code = None if api == "converse" else "invalid_type"
            yield invalid(f"{key} must be an array of objects.", key, code)
