"""Events, responses and usage as JSON-ready dicts with a `type`, and back.

The keys are the values' field names, and messages look as they do in a stored conversation. Forms
that applications keep must stay readable, so a change other than a new optional field takes a new
`VERSION`. A form with no "version" key has version 1.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, get_args

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from toolwire.core import checks, storage
from toolwire.core.charge import Charge
from toolwire.core.events import Event, RawEvent, ToolProgress
from toolwire.core.messages import Message
from toolwire.core.parts import Citation, HostedItem, Part
from toolwire.core.response import Response, RunResult, Step, Usage
from toolwire.errors import HistoryError, RequestError
from toolwire.plain import to_plain
from toolwire.runtime import unstructure
from toolwire.runtime.jsonio import JsonObject

VERSION = 1

_CLASSES: dict[str, type] = {
    re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower(): cls
    for cls in (*get_args(Event), Response, Usage, Charge, Step, RunResult, Message, Citation)
}
_NAMES = {cls: name for name, cls in _CLASSES.items()}
# A requested id can be an ARN or a deployment, which names the account.
_PRIVATE_FIELDS = ("data", "provider", "requested_model")


def to_json(value: object, *, public: bool = False) -> JsonObject:
    """An event, response, usage, step, run result, message or part as a JSON-ready dict.

    A typed output, a progress value and a raw event's payload become plain JSON. An event or
    message inside a progress value has its own form, with its `type`. HTTP headers are left out.

    Args:
        public: Write the form for browsers, with no system text, signatures, encrypted reasoning
            or raw events at any depth. Its messages cannot stand in for the history.
    """
    checks.flags("to_json", public=public)
    if isinstance(value, Part):
        return _write_public_part(value) if public else storage.write_part(value)
    if type(value) not in _NAMES:
        expected = "an event, response, usage, message or part"
        raise checks.wrong_type("to_json", "value", expected, value)
    shown = _for_browsers(value) if public else value
    return {"type": _NAMES[type(value)], **_converter(public).unstructure(shown)}


def from_json(data: Mapping[str, Any]) -> Any:
    """The value that `to_json` wrote. Raises `HistoryError` if `data` is not such a form."""
    if not isinstance(data, Mapping) or not isinstance(name := data.get("type"), str):
        raise HistoryError('from_json takes a dict with a "type". Parse JSON text first.')
    fields = dict(data)
    storage.check_version("value", fields.pop("version", 1), VERSION)
    with storage.reading(f"The {name[:40]!r} is damaged"):
        if name not in _CLASSES:
            return storage.read_part(fields)
        del fields["type"]
        return _converter(False).structure(fields, _CLASSES[name])


def _for_browsers(value: object) -> object:
    match value:
        case RawEvent():  # Signatures and instructions can be anywhere in it.
            return RawEvent(None)
        case Message(role="system"):
            return Message.system()
        case RunResult():
            shown: dict[str, Any] = {
                name: [message for message in getattr(value, name) if message.role != "system"]
                for name in ("messages", "new_messages")
            }
            return attrs.evolve(value, **shown)
    return value


def _write_relayed(value: Any, public: bool) -> Any:
    """The form of one of toolwire's values inside a progress value. Others are returned as is."""
    if type(value) in _NAMES or isinstance(value, Part):
        return to_json(value, public=public)
    if not public:
        return value
    if type(value).__module__.startswith("toolwire."):
        return None  # A request, a state or a provider's own event has no public form.
    if isinstance(value, dict) and "type" in value:
        # An event that is JSON already, as in a progress value that was read from a stored run.
        with suppress(HistoryError, RequestError):
            if to_json(relayed := from_json(value)) == value:
                return to_json(relayed, public=True)
    return value


def _write_public_part(part: Part) -> JsonObject:
    if isinstance(part, HostedItem):  # It cannot exist without a replay, so empty that.
        return storage.write_part(
            HostedItem(part.kind, attrs.evolve(part.replay, data={}, account=None))
        )
    written = storage.write_part(part)
    for one in (written, *written.get("content", ())):
        one.pop("replay", None)
        one.get("upload", {}).pop("account", None)
        for citation in one.get("citations", ()):
            citation.pop("data", None)
    return written


def _write_free(value: Any) -> Any:
    """A value of any type. It is copied, since partial values go on growing."""
    return to_plain(unstructure(value))


def _read_event(form: Any, _: object) -> Any:
    if not isinstance(event := from_json(storage.require_type(dict)(form)), get_args(Event)):
        raise ValueError(f"a {type(event).__name__} is not an event")
    return event


def _read_number(value: Any, _: object) -> Any:
    return value if type(value) is int else storage.require_type(float)(value)


@cache
def _converter(public: bool) -> cattrs.Converter:
    converter = storage.strict_converter()
    converter.register_structure_hook(float, _read_number)
    omitted = override(omit=True)
    special: dict[str, Any] = {
        "headers": omitted,
        "context_tokens": override(omit_if_default=True),
        "estimate": override(omit_if_default=True),
        "value": override(unstruct_hook=_write_free),
        "payload": override(unstruct_hook=_write_free),
        "event": override(unstruct_hook=partial(to_json, public=public), struct_hook=_read_event),
        "_outputs": override(
            rename="outputs",
            unstruct_hook=lambda outputs: _write_free(list(outputs)),
            struct_hook=lambda outputs, _: tuple(storage.require_type(list)(outputs)),
        ),
    }
    hidden: dict[str, Any] = dict.fromkeys(_PRIVATE_FIELDS, omitted) if public else {}
    relay = partial(_write_relayed, public=public)
    progress = {"value": override(unstruct_hook=lambda value: to_plain(value, relay))}

    def writer(cls: Any) -> Callable[[Any], Any]:
        overrides: dict[str, Any] = special | hidden | (progress if cls is ToolProgress else {})
        if cls is Usage:
            details = (field.name for field in attrs.fields(Usage) if field.kw_only)
            overrides = dict.fromkeys(details, override(omit_if_default=True))
        return make_dict_unstructure_fn(cls, converter, **overrides)

    def reader(cls: Any) -> Callable[[Any, Any], Any]:
        hook: Callable[[Any, Any], Any] = make_dict_structure_fn(
            cls, converter, _cattrs_forbid_extra_keys=True, **special
        )
        return lambda value, _: hook(storage.require_type(dict)(value), cls)

    def read_part(value: Any, expected: Any) -> Any:
        if not isinstance(part := storage.read_part(value), expected):
            raise ValueError(f"a {type(part).__name__} is out of place")
        return part

    def is_part(cls: Any) -> bool:
        return cls == Part or cls in get_args(Part)

    converter.register_unstructure_hook_factory(attrs.has, writer)
    converter.register_structure_hook_factory(attrs.has, reader)
    converter.register_unstructure_hook_func(
        is_part, _write_public_part if public else storage.write_part
    )
    converter.register_structure_hook_func(is_part, read_part)
    return converter
