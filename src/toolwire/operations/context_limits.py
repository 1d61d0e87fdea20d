"""Finds how much input a model takes, also where its profile does not say.

A server that the user runs is asked, since it may have been started with less than the model's
own limit. Otherwise the profile decides, and then genai-prices if it is installed. An overflow
can lower any of these. What was found is kept for each server and model, in this process.
"""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from attrs import define, evolve

from toolwire.calls.sender import Sender
from toolwire.errors import ContextOverflowError, ToolwireError
from toolwire.profiles.price_table import find_model
from toolwire.protocols.operation import Operation
from toolwire.providers.models import Model
from toolwire.runtime import structure
from toolwire.wire import local_servers as wire

_PROBE_SECONDS = 3
_MAX_PROBES = 3  # Ollama reports only a model that an earlier call has loaded.
_SMALLEST_LIMIT = 256

# The ways in which hosts' messages state the limit. Each alternative captures the number.
_STATED = re.compile(
    r"(?:context (?:length|window|size)|prompt length|maximum allowed input length|tokens allowed"
    r"|limit)(?: is only| is| of|:)? \(?(\d[\d,]*)(?![\d,]* \+)"
    r"|(?:>|<=|should be \[1,) (\d[\d,]*)"
    r"|(\d[\d,]*) maximum context"
)


@define
class _Known:
    """What this process has found out about one model at one server."""

    served: int | None = None
    learned: int | None = None
    probes: int = 0


@lru_cache(maxsize=256)
def _known(base_url: str, id: str) -> _Known:
    return _Known()


async def context_limit(sender: Sender, model: Model) -> int | None:
    """The most input tokens that `model` takes, or `None` if nothing tells."""
    known = _known(model.provider.base_url, model.id)
    if known.served is None and known.probes < _MAX_PROBES and (probe := _probe(model)):
        known.probes += 1
        once = sender.transport.with_settings(0, sender.transport.timeouts)
        with suppress(ToolwireError, TimeoutError):
            async with asyncio.timeout(_PROBE_SECONDS):
                known.served = await evolve(sender, transport=once).perform(model, probe)
    stated = model.target.profile.context_limit
    if not (stated or known.served) and find_spec("genai_prices"):
        found = await asyncio.to_thread(find_model, model.provider.name, model.id)  # A slow import.
        stated = found[1].context_window if found else None
    return min(filter(None, (stated, known.served, known.learned)), default=None)


def learn_limit(model: Model, error: ContextOverflowError, size: int) -> None:
    """Note the limit that an overflow states, or else that it is below `size` tokens."""
    if error.status == 413:  # That is about bytes or a rate, and not about the context.
        return
    match = _STATED.search(f"{error.message} {error.upstream_message}"[:2000].lower())
    limit = int(match[match.lastindex or 0].replace(",", "")[:12]) if match else 0
    known = _known(model.provider.base_url, model.id)
    if limit >= _SMALLEST_LIMIT:
        known.learned = limit
    # One conversation's estimate must not shrink a limit that is known, for all the others.
    elif not (model.target.profile.context_limit or known.served):
        known.learned = min(known.learned or size, max(size * 9 // 10, _SMALLEST_LIMIT))


def _probe(model: Model) -> Operation[int | None] | None:
    """The request that asks a local server for the model's context length."""
    read: Callable[[Any, str], int | None]
    match model.provider.vendor:
        case "llama.cpp":
            path, read = "/../props", _from_properties
        case "ollama":
            path, read = "/../api/ps", _from_loaded
        case "vllm":
            path, read = "/models", _from_list
        case _:
            return None
    return Operation(path, None, lambda data, _: _positive(read(data, model.id)), method="GET")


def _from_properties(data: Any, id: str) -> int | None:
    return structure(data, wire.Properties).default_generation_settings.n_ctx or None


def _from_loaded(data: Any, id: str) -> int | None:
    loaded = structure(data, wire.LoadedModels).models
    return next((m.context_length or None for m in loaded if m.name in (id, f"{id}:latest")), None)


def _from_list(data: Any, id: str) -> int | None:
    served = structure(data, wire.ModelList).data
    return next((m.max_model_len or m.context_length or None for m in served if m.id == id), None)


def _positive(limit: int | None) -> int | None:
    return limit if limit and limit > 0 else None
