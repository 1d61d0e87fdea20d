"""Keeps a hook's changes to the model and the request, so that they hold on every worker.

Plain settings are stored as they are. Anything that holds code or may hold a credential is stored
as a name, which each worker looks up among the values that the agent lists.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from attrs import asdict, evolve, fields_dict

from toolwire.core.definitions import ForcedTool, full_name
from toolwire.core.parts import CacheHint
from toolwire.core.request import Request
from toolwire.core.storage import read_part, reading, write_part
from toolwire.errors import ConfigurationError
from toolwire.providers.base import Model
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.redaction import secrets_in
from toolwire.temporal.agent import Agent

_SETTINGS = [name for name in fields_dict(Request) if name != "messages"]
_BY_NAME = ("model", "output", "options", "extra_body", "extra_headers", "extra_query")


class _Form(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def _each(form: _Form) -> _Form:
    return _Form(lambda items: [*map(form.write, items)], lambda items: [*map(form.read, items)])


def _fields_of(cls: type[Any]) -> _Form:
    return _Form(
        lambda value: asdict(value) if isinstance(value, cls) else value,
        lambda value: cls(**value) if isinstance(value, dict) else value,
    )


def _or_part_of(own: Mapping[str, str], named: _Form) -> _Form:
    """A change of host leaves only some of the agent's own headers. Their names are stored."""
    return _Form(
        lambda value: [*value] if value.items() <= own.items() else named.write(value),
        lambda form: {key: own[key] for key in form} if type(form) is list else named.read(form),
    )


_AS_IS = _Form(lambda value: value, lambda value: value)
_FORMS = {
    "system": _each(_Form(write_part, read_part)),
    "tool_choice": _fields_of(ForcedTool),
    "auto_cache": _fields_of(CacheHint),
    "cache_tools": _fields_of(CacheHint),
    "stop": _each(_AS_IS),
    "warnings": _each(_AS_IS),
}


class Catalog:
    """An agent, with a name for each value that its hooks may choose."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        hooks = (*agent._settings.before_step, *agent._settings.on_error)
        offered = [value for hook in hooks for value in getattr(hook, "alternatives", ())]
        self._values: dict[str, object] = {}
        counts = Counter[str]()
        for value in (agent.model, *agent.request.tools, *agent.alternatives, *offered):
            counts[label := _label(value)] += 1
            self._values[label if counts[label] == 1 else f"{label} #{counts[label]}"] = value
        self._names = {id(value): name for name, value in reversed(self._values.items())}
        named = _Form(self._name, self._value)
        self._forms = {**_FORMS, **dict.fromkeys(_BY_NAME, named), "tools": _each(named)}
        for name in ("extra_headers", "extra_query"):
            self._forms[name] = _or_part_of(getattr(agent.request, name) or {}, named)

    def changes(self, model: Model, request: Request[Any]) -> JsonObject:
        """How these differ from the agent's own, as JSON."""
        pairs = {
            "model": (self.agent.model, model),
            **{s: (getattr(self.agent.request, s), getattr(request, s)) for s in _SETTINGS},
        }
        return {
            name: None if new is None else self._forms.get(name, _AS_IS).write(new)
            for name, (old, new) in pairs.items()
            if new is not old and new != old
        }

    def apply(self, changes: JsonObject) -> tuple[Model, Request[Any]]:
        """The agent's model and request, with these changes."""
        with reading("The run's settings are damaged"):
            values: JsonObject = {
                name: None if value is None else self._forms.get(name, _AS_IS).read(value)
                for name, value in changes.items()
            }
            return values.pop("model", self.agent.model), evolve(self.agent.request, **values)

    def secrets(self) -> list[str]:
        """The keys and credential-like headers that the agent is known to hold."""
        request = self.agent.request
        found = secrets_in({**(request.extra_headers or {}), **(request.extra_query or {})}.items())
        for model in self._values.values():
            if isinstance(model, Model):
                found += secrets_in(model.provider.headers(model, request).items())
                found += [key] if isinstance(key := model.provider.key(), str) else []
        return found

    def _name(self, value: object) -> str:
        equal = (name for name, known in self._values.items() if known == value)
        if name := self._names.get(id(value)) or next(equal, None):
            return name
        raise ConfigurationError(
            f"A hook chose a {_label(value)} that other workers could not find, since it is never "
            "stored. List that value in the agent's alternatives, or make the change in a policy."
        )

    def _value(self, name: str) -> object:
        if name not in self._values:
            raise ConfigurationError(
                f"A hook gave this run the {name}, which this worker's agent does not have. "
                "Keep it in the agent's alternatives until the run has ended."
            )
        return self._values[name]


def _label(value: Any) -> str:
    if isinstance(value, Model):
        return f"model {value.provider.name}:{value.id} ({value.protocol.name})"
    if isinstance(value, type):
        return f"type {value.__name__}"
    kind = type(value).__name__
    return f"{kind} {full_name(value)}" if getattr(value, "name", None) else kind
