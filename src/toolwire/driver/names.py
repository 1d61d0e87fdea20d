"""Writes a hook's changes to the model and the request as JSON, so that they survive a resume.

Plain settings are stored as they are. Whatever holds code or may hold a credential is stored as a
name, which the resumed run looks up among the values that its agent lists. A name describes the
value, and never its place in a list: after a deploy it finds the same thing, or nothing.
"""

from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256
from typing import Any

from attrs import asdict, evolve, has

from toolwire.core.definitions import ForcedTool, Output, full_name
from toolwire.core.parts import CacheHint
from toolwire.core.request import Request
from toolwire.core.storage import read_part, reading, require_type, write_part
from toolwire.driver.agent import Agent, Link, function_name
from toolwire.errors import ConfigurationError, RequestError
from toolwire.loop.steering import HARMLESS
from toolwire.providers.models import Model
from toolwire.runtime import jsonio, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.auth import public_url
from toolwire.runtime.transport.redaction import secrets_in
from toolwire.tools import Tool

_NAMED = ("model", "output", "options")
_MAPPINGS = ("extra_body", "extra_headers", "extra_query")
_RECORDS: dict[str, type] = {
    "tool_choice": ForcedTool,
    "auto_cache": CacheHint,
    "cache_tools": CacheHint,
}
# A tool that differs from a known one only in these is stored as that one, with the differences.
_TOOL_SETTINGS = (
    "description",
    "schema",
    "strict",
    "convert",
    "timeout",
    "manual",
    "idempotent",
    "annotations",
    "defer",
)
_OWN = ""  # The name of the agent's own value for a setting.
_NOT_OWN = ", but not the agent's own"
_NOT_LISTED = ", but not the one listed"
# Enough to tell an application's values apart, and too short to stand for a secret.
_DIGEST_LENGTH = 8


class Names:
    """A name for each value that an agent's hooks may choose."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        request = agent.request
        self._own_tools = {_tool_name(tool): tool for tool in request.tools}
        own = (agent.model, *request.tools, *(getattr(request, n) for n in _NAMED[1:] + _MAPPINGS))
        self._own = {_describe(value): value for value in own if value is not None}
        self._listed: dict[str, Any] = {}
        if isinstance(agent.alternatives, Mapping):
            self._listed |= {f"alternative {key!r}": v for key, v in agent.alternatives.items()}
        else:
            for value in agent.alternatives:
                self._list(value)
        self._list_fallbacks([v for h in agent._hooks() for v in getattr(h, "alternatives", ())])

    def write(self, changes: Mapping[str, Any], *, listed_only: bool) -> JsonObject:
        """New values of the model and of the request's fields, as JSON.

        Args:
            listed_only: Raise now if a resumed run could not find one of them.
        """
        written = {
            name: None if value is None else self._write(name, value)
            for name, value in changes.items()
        }
        if listed_only:
            self.read(written)
        return written

    def read(self, changes: Mapping[str, Any]) -> tuple[Model, Request[Any]]:
        """The agent's model and request, with what `write` wrote."""
        with reading("The run's settings are damaged"):
            values: JsonObject = {
                name: None if form is None else self._read(name, form)
                for name, form in changes.items()
            }
            model = require_type(Model)(values.pop("model", self._agent.model))
            return model, evolve(self._agent.request, **values)

    def secrets(self) -> list[str]:
        """The keys and credential-like headers that the agent is known to hold."""
        request, found = self._agent.request, []
        for value in (*self._own.values(), *self._listed.values()):
            if isinstance(value, Model):
                found += secrets_in(value.provider.headers(value, request).items())
                found += [key] if isinstance(key := value.provider.key(), str) else []
            elif isinstance(value, Mapping):
                found += secrets_in([pair for pair in value.items() if isinstance(pair[1], str)])
        return found

    # Listing

    def _list(self, value: Any) -> None:
        if self._variant(value, self._own_tools):
            return
        if _same(self._own.get(_describe(value)), value):
            return
        name = self._name_if_listed(value)
        if not _same(self._listed.setdefault(name, value), value):
            raise ConfigurationError(
                f"The agent has two values that a saved run could not tell apart: each is the "
                f'{name}. Give them names, as in alternatives={{"a": first, "b": second}}.'
            )

    def _list_fallbacks(self, models: list[Any]) -> None:
        """A fallback is named without its key where that is clear, so the key can be rotated."""
        others = [self._agent.model, *self._listed.values(), *models]
        for model in models:
            if any(_same(model, known) for known in self._listed.values()):
                continue
            place = _place(model) if isinstance(model, Model) else None
            rivals = [m for m in others if isinstance(m, Model) and _place(m) == place]
            if place and all(_same(model, rival) for rival in rivals):
                self._listed[f"fallback {place}"] = model
            else:
                self._list(model)

    def _name_if_listed(self, value: Any) -> str:
        name = _describe(value)
        return name + _NOT_OWN if name in self._own else name

    # Writing

    def _write(self, name: str, value: Any) -> Any:
        if name in _NAMED:
            return {"name": _OWN if _same(value, self._setting(name)) else self._name(value)}
        if name in _MAPPINGS:
            return {key: self._write_entry(name, key, value) for key in value}
        if name == "tools":
            live = self._live_tools()
            return [self._write_tool(tool, live) for tool in value]
        if name == "system":
            return [*map(write_part, value)]
        return asdict(value) if has(type(value)) else list(value) if type(value) is tuple else value

    def _write_entry(self, name: str, key: str, given: Mapping[str, Any]) -> JsonObject:
        """Hooks merge and filter these dicts, so each entry says which known dict it is from."""
        sources = {_OWN: self._setting(name), **self._listed}
        for source, known in sources.items():
            if isinstance(known, Mapping) and key in known and known[key] == given[key]:
                return {"name": source}
        if name != "extra_body" and HARMLESS.fullmatch(key):
            return {"value": given[key]}
        own = self._setting(name) or {}
        return {"name": self._name({k: v for k, v in given.items() if own.get(k) != v})}

    def _write_tool(self, tool: Any, live: Mapping[str, Any]) -> JsonObject:
        for kind, tools in (("live", live), ("own", self._own_tools), ("name", self._listed)):
            if variant := self._variant(tool, tools):
                name, settings = variant
                return {kind: name, "with": settings} if settings else {kind: name}
        return {"name": self._name(tool)}

    def _variant(self, tool: Any, tools: Mapping[str, Any]) -> tuple[str, JsonObject] | None:
        """The name of the known tool that `tool` is a copy of, and the settings that differ."""
        name = _tool_name(tool)
        for known_name, known in (
            tools.items() if tools is self._listed else [(name, tools.get(name))]
        ):
            if known is tool or known == tool:
                return known_name, {}
            if (
                isinstance(tool, Tool)
                and isinstance(known, Tool)
                and known.function == tool.function
            ):
                values = {each: getattr(tool, each) for each in _TOOL_SETTINGS}
                settings = {k: value for k, value in values.items() if value != getattr(known, k)}
                if evolve(known, **settings) == tool:
                    return known_name, settings
        return None

    def _name(self, value: Any) -> str:
        """The name that `value` has, or would have if it were listed."""
        for name, known in self._listed.items():
            if _same(known, value):
                return name
        name = self._name_if_listed(value)
        return name + _NOT_LISTED if name in self._listed else name

    # Reading

    def _read(self, name: str, form: Any) -> Any:
        if name in _NAMED:
            return self._find_old(form) if isinstance(form, str) else self._find(form["name"], name)
        if name in _MAPPINGS:
            if isinstance(form, dict):
                return {
                    key: entry["value"]
                    if "value" in entry
                    else self._find(entry["name"], name)[key]
                    for key, entry in form.items()
                }
            is_subset = isinstance(form, list)  # Both forms are from version 1.
            return (
                {key: self._setting(name)[key] for key in form}
                if is_subset
                else self._find_old(form)
            )
        if name == "tools":
            live = self._live_tools()
            return [tool for each in form if (tool := self._read_tool(each, live)) is not None]
        if name == "system":
            return [*map(read_part, form)]
        return _RECORDS[name](**form) if isinstance(form, dict) else form

    def _read_tool(self, form: Any, live: Mapping[str, Any]) -> Any:
        if isinstance(form, str):
            return self._find_old(form)
        tool: Any
        if "live" in form and (live or form["live"] not in self._own_tools):
            if (tool := live.get(form["live"])) is None:
                return None  # Its server has withdrawn it.
        elif name := form.get("own", form.get("live")):
            if (tool := self._own_tools.get(name)) is None:
                raise _missing(name)
        else:
            tool = self._find(form["name"], "tools")
        return evolve(tool, **form["with"]) if "with" in form else tool

    def _find(self, name: str, setting: str) -> Any:
        if name == _OWN:
            return self._setting(setting) or {} if setting in _MAPPINGS else self._setting(setting)
        if (value := self._listed.get(name, self._own.get(name))) is None:
            raise _missing(name)
        return value

    def _find_old(self, name: str) -> Any:
        """Version 1 numbered values of one kind by position, so only a clear case is trusted."""
        label, _, number = name.partition(" #")
        agent = self._agent
        own = [v for v in (agent.model, *agent.request.tools) if _old_label(v) == label]
        listed = [value for value in self._listed.values() if _old_label(value) == label]
        if own and not number:
            return own[0]
        if len(listed) != 1 or int(number or 1) != len(own) + 1:
            raise _missing(name)
        return listed[0]

    def _setting(self, name: str) -> Any:
        return self._agent.model if name == "model" else getattr(self._agent.request, name)

    def _live_tools(self) -> dict[str, Any]:
        """The tools that servers list now, for hooks such as `follow_changes`."""
        sources: Iterator[Callable[[], Any]] = (
            hook.live_tools for hook in self._agent._hooks() if hasattr(hook, "live_tools")
        )
        return {_tool_name(tool): tool for source in sources for tool in source()}


def _missing(name: str) -> ConfigurationError:
    return ConfigurationError(
        f"A hook gave this run the {name}. A saved run holds only that name, and the agent has no "
        "value for it. List the value itself in alternatives=, until the run has ended."
    )


def _tool_name(tool: Any) -> str:
    return f"tool {full_name(tool)}" if getattr(tool, "name", None) else _describe(tool)


def _describe(value: Any) -> str:
    """What `value` is, in words that are the same in every process and hold no secret."""
    if isinstance(value, Model):
        key, headers, _ = _credentials(value)
        marks = [function_name(key) if callable(key) else key, headers]
        return _place(value) + (f" with the key marked {_digest(marks)}" if any(marks) else "")
    if isinstance(value, type):
        return f"type {value.__qualname__}"
    if isinstance(value, Output):
        settings = [value.name, value.description, value.strict, value.convert]
        return f"output {_digest(settings)} of {_describe(value.shape)}"
    if hasattr(value, "__origin__"):
        return f"type {value!r}"
    if getattr(value, "name", None) and not isinstance(value, Mapping):
        handler = getattr(value, "function", None) or getattr(value, "execute", None)
        runs = (
            handler.agent.name if isinstance(handler, Link) else handler and function_name(handler)
        )
        return _tool_name(value) + (f" that runs {runs}" if runs else "")
    kind = "dict" if isinstance(value, Mapping) else type(value).__name__
    keys = f" of {', '.join(sorted(value))}" if isinstance(value, Mapping) else ""
    return f"{kind}{keys} marked {_digest(getattr(value, 'spec', value))}"


def _place(model: Model) -> str:
    provider = model.provider
    where = public_url(provider.base_url)
    return f"model {provider.name}:{model.id} ({model.protocol.name}) at {where}"


def _credentials(model: Model) -> tuple[Any, Any, Any]:
    provider = vars(model.provider)
    cloud = provider.get("_signer") or provider.get("_tokens")
    given = getattr(cloud, "_arguments", None) or getattr(cloud, "_given", None)
    return provider.get("_api_key"), provider.get("_headers"), given


def _same(one: Any, other: Any) -> bool:
    """Whether two values do the same. Providers that were made alike are not equal objects."""
    if isinstance(one, Model) and isinstance(other, Model):
        return all(
            fact(one) == fact(other) for fact in (_place, _credentials, lambda model: model.profile)
        )
    return one is other or bool(one == other)


def _digest(value: Any) -> str:
    try:
        text = jsonio.dumps(unstructure(value))
    except RequestError:
        text = b""
    return sha256(b"toolwire.run" + text).hexdigest()[:_DIGEST_LENGTH]


def _old_label(value: Any) -> str:
    if isinstance(value, Model):
        return f"model {value.provider.name}:{value.id} ({value.protocol.name})"
    if isinstance(value, type):
        return f"type {value.__name__}"
    kind = "dict" if isinstance(value, dict) else type(value).__name__
    return f"{kind} {full_name(value)}" if getattr(value, "name", None) else kind
