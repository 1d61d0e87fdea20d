"""Hooks that recover from a failed model call."""

import logging
from http import HTTPStatus
from itertools import takewhile
from typing import Any

from attrs import evolve

from toolwire.core import checks
from toolwire.core.request import Request
from toolwire.driver.agent import OnError
from toolwire.errors import (
    AuthenticationError,
    ContextOverflowError,
    DecodeError,
    OutputMismatchError,
    ProviderError,
    QuotaError,
    RateLimitError,
    SchemaRefusedError,
    ServerError,
    ToolwireError,
    TransportError,
)
from toolwire.loop import NextStep
from toolwire.loop.conversation import conversation_id
from toolwire.loop.steering import host_of
from toolwire.operations.compaction.history import without_in_band_items
from toolwire.protocols.options import KeptSettings, binding_setting
from toolwire.providers.models import Model
from toolwire.runtime import unstructure
from toolwire.runtime.limits import check_amount
from toolwire.runtime.transport.retry import is_transient

log = logging.getLogger("toolwire")

_ABOUT_THE_MODEL = (
    AuthenticationError,
    ContextOverflowError,
    DecodeError,
    QuotaError,
    RateLimitError,
    SchemaRefusedError,
    ServerError,
    TransportError,
)


def fallback(*models: Model) -> OnError:
    """An `on_error` hook that moves the run to the next of `models`, where it then stays.

    It acts when the provider is down, busy, out of quota or refuses the key, and when the model is
    unknown or cannot take the length or a schema. It leaves a bad request, a content filter's
    refusal and output that does not fit to you. A conversation that the provider stores stays with
    that provider. Another protocol does not get `options` or `extra_body`, and is skipped if they
    restrain the model.
    """
    checks.sequence("fallback", "models", models, Model, "Models, such as providers.model gives")

    def fallback(error: ToolwireError, step: NextStep) -> NextStep | None:
        unknown = isinstance(error, ProviderError) and error.status == HTTPStatus.NOT_FOUND
        if not (unknown or isinstance(error, _ABOUT_THE_MODEL) or is_transient(error)):
            return None
        later = models[models.index(step.model) + 1 :] if step.model in models else models
        if conversation_id(step.request) or step.request.previous_response_id:
            # The earlier turns are only at this host, and another would answer without them.
            later = tuple(model for model in later if host_of(model) == host_of(step.model))
        if _has_binding_options(step.request):
            later = tuple(model for model in later if model.protocol == step.model.protocol)
        if not later:
            return None
        log.warning("Falling back to %s after %s", later[0].id, type(error).__name__)
        if host_of(later[0]) != host_of(step.model):
            messages = without_in_band_items(step.request.messages, step.progress.steps)
            step = step.with_request(messages=messages)
        return evolve(step, model=later[0])

    # A durable run finds here the models that another worker may have to go on with.
    vars(fallback)["alternatives"] = models
    return fallback


def _has_binding_options(request: Request[Any]) -> bool:
    """Whether the request would mean something else without its protocol's own settings."""
    options = request.options
    settings = options.settings if isinstance(options, KeptSettings) else unstructure(options or {})
    return binding_setting({**settings, **(request.extra_body or {})}) is not None


def retry_output(times: int) -> OnError:
    """An `on_error` hook that shows the model what did not fit `Request.output`, and asks again."""
    check_amount("times", times, "retries")

    def retry_output(error: ToolwireError, step: NextStep) -> NextStep | None:
        turn = step.progress.steps[step.progress.turn_start :]
        rejected = list(takewhile(lambda done: done.rejected, reversed(turn)))
        if not isinstance(error, OutputMismatchError) or len(rejected) > times:
            return None
        return step.add([error.response.message, f"{error}\nAnswer again, with that corrected."])

    return retry_output
