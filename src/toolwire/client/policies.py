"""Applies a client's policies to a request."""

from collections.abc import Callable, Sequence
from typing import Any

from attrs import evolve

from toolwire.core.request import Request
from toolwire.errors import RequestError
from toolwire.providers.base import Model


def check_model(model: object) -> None:
    """Raise `RequestError` unless `model` is a `Model`."""
    if not isinstance(model, Model):
        raise RequestError('model must be a Model, such as providers.model("openai:gpt-5.5").')


def apply_policies(
    model: Model, request: Request[Any], policies: Sequence[Callable[..., Request[Any]]]
) -> Request[Any]:
    """`request` as the policies leave it."""
    check_model(model)
    for policy in policies:
        request = policy(request, model)
        if not isinstance(request, Request):
            raise RequestError(f"The policy {policy!r} did not return a Request.")
    edited = tuple([message._as_edited() for message in request.messages])
    return request if edited == request.messages else evolve(request, messages=edited)
