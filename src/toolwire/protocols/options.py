"""Converts `Request.options` to the target protocol's own options model."""

from typing import Any

from attrs import evolve, field, frozen

from toolwire.core.readonly import Immutable, read_only
from toolwire.core.request import Request
from toolwire.errors import DecodeError, RequestError
from toolwire.protocols.base import WireProtocol
from toolwire.runtime import WireModel, structure, unstructure
from toolwire.runtime.jsonio import JsonObject

_WIRE = "toolwire.wire."  # Another protocol's options are a mistake, and stay an error.
# Without these, the model could do what was forbidden, or would lack part of the conversation.
_BINDING = (
    "tool_choice",
    "max_tool_calls",
    "conversation",
    "prompt",
    "toolConfig",
    "guardrailConfig",
)


@frozen
class KeptSettings(Immutable):
    """Settings in one protocol's JSON, which `from_wire` puts in `Request.options`.

    Other protocols leave them out.
    """

    protocol: str
    settings: JsonObject = field(
        hash=False, converter=read_only, repr=lambda settings: f"<{', '.join(settings)}>"
    )


def resolve_settings(request: Request[Any], protocol: WireProtocol) -> Request[Any]:
    """`request`, with its options in the protocol's own model, which is what protocols read.

    They may come as `KeptSettings`, or as a model that the user generated from a vendor's document.
    """
    if (kept := request.options) is None:
        return request
    is_ours = isinstance(kept, protocol.options_type) or type(kept).__module__.startswith(_WIRE)
    if isinstance(kept, WireModel) and not is_ours:
        kept = KeptSettings(protocol.name, unstructure(kept))
    if not isinstance(kept, KeptSettings):
        return request
    if kept.protocol != protocol.name:
        if name := binding_setting(kept.settings):
            raise RequestError(
                f"The setting {name!r}, imported from {kept.protocol}, cannot be sent over "
                f"{protocol.name}. Express it with the request's tools, messages or output, and "
                "remove it with evolve(request, options=None)."
            )
        warning = (
            f"Settings imported from {kept.protocol} were left out: {', '.join(kept.settings)}."
        )
        return evolve(request, options=None, warnings=(*request.warnings, warning))
    # A value that our schema does not describe still goes out, as an undeclared field.
    declared = {k: v for k, v in kept.settings.items() if _fits({k: v}, protocol.options_type)}
    options = structure(declared, protocol.options_type)
    options.extra |= {key: value for key, value in kept.settings.items() if key not in declared}
    return evolve(request, options=options)


def binding_setting(settings: JsonObject) -> str | None:
    """The name of a setting that cannot be left out without changing what the request means."""
    text = settings.get("text")
    formats = {
        "response_format": settings.get("response_format"),
        "text.format": text.get("format") if isinstance(text, dict) else None,
    }
    shaping = [name for name, shape in formats.items() if shape and shape != {"type": "text"}]
    return next((name for name in _BINDING if name in settings), shaping[0] if shaping else None)


def _fits(data: JsonObject, model: type[WireModel]) -> bool:
    try:
        structure(data, model)
    except DecodeError:
        return False
    return True


def requested_store(request: Request[Any]) -> bool | None:
    """The caller's `store` setting: from `extra_body`, else `options`, else the request."""
    options = unstructure(request.options) if isinstance(request.options, WireModel) else {}
    if isinstance(request.options, KeptSettings):
        options = request.options.settings
    said = (request.extra_body or {}).get("store"), options.get("store")
    return next((value for value in said if isinstance(value, bool)), request.store)
