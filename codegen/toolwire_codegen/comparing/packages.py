"""Find what regenerating would change for a program that uses a package.

Both sides are read from generated code, so what the generator itself would now do differently
counts too, and the package's old document is not needed. A change breaks if a program that stays
the same would fail, send another request, or get a value of another type.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import attrs

from toolwire.errors import ConfigurationError
from toolwire.runtime.openapi import Call, Events, Paging, Server
from toolwire.runtime.openapi.parameters import PLACEHOLDER
from toolwire.runtime.openapi.requests import IDEMPOTENCY_HEADER, is_idempotent
from toolwire.runtime.openapi.security import Credentials
from toolwire_codegen.comparing.apis import Change, Use
from toolwire_codegen.comparing.differences import Direction
from toolwire_codegen.comparing.types import TypeComparer
from toolwire_codegen.config import BuildTarget
from toolwire_codegen.emitting.output import generated_sources
from toolwire_codegen.errors import CodegenError
from toolwire_codegen.generate import generate
from toolwire_codegen.manifest.code import MethodCode, PackageCode, Variable, read_code
from toolwire_codegen.modelling.naming.namer import parameter_key
from toolwire_codegen.modelling.paging.plan import walk_of
from toolwire_codegen.modelling.schemas.shapes import NULL, Alias, Model, Ref, Shape

T = TypeVar("T")

_DIRECTIONS: dict[str, Direction] = {"type-widened": "response", "type-narrowed": "request"}
_DIRECTIONS |= dict.fromkeys(("request-changed", "default-changed"), "request")


def compare_package(target: BuildTarget, routes: Collection[str] | None = None) -> list[Change]:
    """The changes that generating `target` would make: all, or those that affect `routes`."""
    out = target.out
    if not (present := generated_sources(out)):
        raise CodegenError(f"{out} is not a generated package.")
    result = generate(target, strict=False)
    coming = {
        "models.py" if path == out else path.relative_to(out).as_posix(): text
        for path, text in result.files.items()
        if text and path.suffix == ".py"
    }
    old, new = read_code(present, out), read_code(coming, out)
    changes = list(_Comparer(old, new, routes).changes())
    before, after = result.api.namer.previous, result.api.namer.given
    if after.server != after.first_server != before.first_server and old.methods:
        message = f"the document's first server becomes {after.first_server}, and the client keeps"
        changes.append(_change("server-changed", "Client", f"{message} {after.server}"))
    return sorted(changes, key=lambda change: not change.breaking)


def _change(kind: str, subject: str, message: str, *, breaking: bool = True) -> Change:
    heading = "Models" if subject.startswith("models.") else "Client"
    return Change(
        kind,
        breaking,
        _DIRECTIONS.get(kind, "python"),
        subject,
        "",
        message,
        [Use(heading, subject)],
    )


def _added(subject: str) -> Change:
    return _change("name-added", subject, "new", breaking=False)


class _Comparer:
    def __init__(self, old: PackageCode, new: PackageCode, routes: Collection[str] | None) -> None:
        self._old, self._new = old, new
        self._is_whole = routes is None
        self._methods = {
            name: method
            for name, method in old.methods.items()
            if routes is None or f"{method.call.method} {method.call.path}" in routes
        }
        self._types = TypeComparer(old.definitions, new.definitions)

    def changes(self) -> Iterator[Change]:
        yield from self._client()
        for name, method in self._methods.items():
            if name in self._new.methods:
                yield from self._method(f"client.{name}", method, self._new.methods[name])
            else:
                yield _change("name-removed", f"client.{name}", "the method would go")
        yield from (
            _added(f"client.{one}") for one in self._new.methods if one not in self._old.methods
        )
        for tool in self._old.tools if self._is_whole else ():
            if tool not in self._new.tools:
                yield _change("name-removed", f"tools.{tool}", "the tool would go")
        yield from self._models()

    def _client(self) -> Iterator[Change]:
        old, new = self._old, self._new
        if old.server and (was := _address(old.server)) != (now := _address(new.server)):
            yield _change("server-changed", "Client", f"calls {was}, and would call {now}")
        for name, scheme in old.schemes.items():
            subject = f"Client(credentials={name!r})"
            if (other := new.schemes.get(name)) is None:
                yield _change("name-removed", subject, "the security scheme would go")
            elif scheme.token_url and (scheme.token_url, scheme.refresh_url) != (
                other.token_url,
                other.refresh_url,
            ):
                urls = " and ".join(filter(None, (other.token_url, other.refresh_url))) or "nowhere"
                yield _change("security-changed", subject, f"would get its tokens from {urls}")

    def _method(self, subject: str, old: MethodCode, new: MethodCode) -> Iterator[Change]:
        yield from self._arguments(subject, old, new)
        before, after = _request(old, self._old), _request(new, self._new)
        for what, was in before.items():
            if was != (now := after.get(what)) and now is not None:
                yield _change(
                    "request-changed", subject, f"its {what} is {was}, and would be {now}"
                )
        for message in (
            *self._credentials(old.call, new.call),
            *self._bodies(old, new),
            *_reading(old, new),
        ):
            yield _change("request-changed", subject, message)
        if not is_idempotent(old.call) and is_idempotent(new.call):
            yield _change("request-changed", subject, "would be sent again after a failure")
        widened = [*self._typed(subject, old.gives, new.gives, sent=False, received=True)]
        yield from widened or self._replies(subject, old, new)
        for status in dict.fromkeys([*old.call.errors, *new.call.errors]):
            was_error, now_error = (_for_status(one.call.errors, status) for one in (old, new))
            if was_error:
                place = f"{subject}, detail of error {status}"
                yield from self._typed(
                    place, was_error, now_error or NULL, sent=False, received=True
                )
        if new.deprecated and not old.deprecated:
            yield _change("operation-deprecated", subject, "now deprecated", breaking=False)

    def _replies(self, method: str, old: MethodCode, new: MethodCode) -> Iterator[Change]:
        """One reply's type can change while the method's stays, as when two statuses swap."""
        if not (isinstance(old.reply, dict) and isinstance(new.reply, dict)):
            return
        for status, contents in new.reply.items():
            before = _for_status(old.reply, status) or {}
            for media_type, now in contents.items():
                if (was := before.get(media_type, now)) != now:
                    subject = f"{method}, reply {status}"
                    yield from self._typed(subject, was, now, sent=False, received=True)

    def _arguments(self, method: str, old: MethodCode, new: MethodCode) -> Iterator[Change]:
        before, after = _destinations(old.call), _destinations(new.call)
        for name in old.arguments | new.arguments:
            subject, was, now = (
                f"{method}({name}=)",
                old.arguments.get(name),
                new.arguments.get(name),
            )
            if now is None:
                yield _change("name-removed", subject, "the parameter would go")
            elif was is None and now.default in ("None", "UNSET"):
                yield _added(subject)
            elif was is None:
                yield _change("name-added", subject, "new, and required")
            elif before.get(name) != after.get(name):
                yield _change(
                    "name-changed",
                    subject,
                    f"stands for {before.get(name)}, and would stand for {after.get(name)}",
                )
            elif was.default and was.default != now.default:
                message = f"its default is {was.default}, and would be {now.default}"
                yield _change(
                    "default-changed", subject, message if now.default else "would be required"
                )
            else:
                yield from self._typed(subject, was.shape, now.shape, sent=True, received=False)

    def _credentials(self, old: Call, new: Call) -> Iterator[str]:
        """Try each way in which a program can have given credentials to the client."""
        ways: dict[str, dict[str, Any]] = {
            "`api_key`": {"api_key": "key"},
            "a login": {"username": "user"},
        }
        for names in filter(None, [*(old.security or ()), *old.added_security]):
            if set(names) <= self._new.schemes.keys():
                ways[f"`credentials` for {' and '.join(names)}"] = {
                    "by_scheme": dict.fromkeys(names, "key")
                }
        for way, given in ways.items():
            was, now = _sent_as(given, old, self._old), _sent_as(given, new, self._new)
            if was is not None and was != now:
                yield f"{way} goes {was}, and would go {now or 'nowhere'}"
                return

    def _bodies(self, old: MethodCode, new: MethodCode) -> Iterator[str]:
        if not (old.call.takes and new.call.takes):
            return
        now = {body.media_type: body for body in new.call.takes}
        models = self._old.definitions.models(old.arguments["body"].shape)
        for body in old.call.takes:
            if (other := now.get(body.media_type)) is None:
                yield f"would no longer send {body.media_type}, only {_listed(now)}"
                continue
            for key in dict.fromkeys(key for model in models for key in model.fields):
                if body.parts.get(key) != other.parts.get(key):
                    yield f"would encode the field {key!r} of its body in another way"

    def _models(self) -> Iterator[Change]:
        old, new, methods = self._old.definitions, self._new.definitions, self._methods.values()
        sent = old.reached(one.shape for method in methods for one in method.arguments.values())
        received = old.reached(s for m in methods for s in (m.gives, *m.call.errors.values()))
        for name, was in old.items():
            subject, now, is_used = (
                f"models.{name}",
                new.get(name),
                name in sent or name in received,
            )
            if not (is_used or self._is_whole):
                continue
            # What no method uses is a webhook's payload, or is for the program's own requests.
            ways = {
                "sent": name in sent or not methods,
                "received": name in received or not is_used,
            }
            if now is None:
                noun = "class" if isinstance(was, Model) else "alias"
                yield _change("name-removed", subject, f"the {noun} would go{self._successor(was)}")
            elif isinstance(was, Model) and isinstance(now, Model):
                yield from self._fields(was, now, **ways)
            elif isinstance(was, Model):
                yield _change("name-changed", subject, "would be an alias, and not a class")
            elif not is_used:  # Otherwise it is compared where it is used.
                yield from self._typed(
                    subject, was.shape, now.shape if isinstance(now, Alias) else Ref(name), **ways
                )
        yield from (_added(f"models.{name}") for name in new if name not in old)

    def _fields(self, old: Model, new: Model, *, sent: bool, received: bool) -> Iterator[Change]:
        before, after = ({f.name: f for f in model.fields.values()} for model in (old, new))
        for name in before | after:
            subject, was, now = f"models.{old.name}.{name}", before.get(name), after.get(name)
            default, new_default = (
                code.defaults.get((old.name, name)) for code in (self._old, self._new)
            )
            if now is None:
                yield _change("name-removed", subject, "the field would go")
            elif was is None:
                yield (
                    _change("name-added", subject, "new, and required")
                    if sent and now.required
                    else _added(subject)
                )
            elif was.key != now.key:
                yield _change(
                    "name-changed", subject, f"stands for {was.key}, and would stand for {now.key}"
                )
            elif sent and default and default != new_default:
                yield _change(
                    "default-changed",
                    subject,
                    f"its default is {default}, and would be {new_default or 'absent'}",
                )
            else:
                yield from self._typed(subject, was.shape, now.shape, sent=sent, received=received)

    def _typed(
        self, subject: str, old: Shape, new: Shape, *, sent: bool, received: bool
    ) -> Iterator[Change]:
        if sent and (lost := self._types.no_longer_taken(old, new)):
            yield _change(
                "type-narrowed",
                subject,
                "would be required" if lost == "Unset" else f"would no longer take {lost}",
            )
        types = self._types
        if received and (gained := types.newly_given(old, new) or types.newly_shadowed(old, new)):
            yield _change("type-widened", subject, f"could now give {gained}")

    def _successor(self, gone: Model | Alias) -> str:
        """Point to the one new class that has the same fields, as after a schema is renamed."""
        added = (
            one for name, one in self._new.definitions.items() if name not in self._old.definitions
        )
        keys = gone.fields.keys() if isinstance(gone, Model) else None
        alike = [one.name for one in added if isinstance(one, Model) and one.fields.keys() == keys]
        return f"; models.{alike[0]} has the same fields" if len(alike) == 1 else ""


def _address(server: Server | None) -> str:
    if server is None:
        return "no server"
    return PLACEHOLDER.sub(
        lambda m: f"{{{m[1]}={server.variables.get(m[1], '')}}}", server.url
    ).rstrip("/")


def _destinations(call: Call) -> dict[str, str]:
    """Where on the wire each argument goes. Its place in the path is compared with the path."""
    return {
        one.value.name: "part of the path" if one.location == "path" else parameter_key(one)
        for one in call.parameters
        if isinstance(one.value, Variable)
    }


def _request(method: MethodCode, code: PackageCode) -> dict[str, str]:
    """What a call sends, as texts by what each describes."""
    call, reply = method.call, method.reply
    given = {p: p.value.name for p in call.parameters if isinstance(p.value, Variable)}
    in_path = {p.name: name for p, name in given.items() if p.location == "path"}
    path = PLACEHOLDER.sub(
        lambda found: f"{{{in_path.get(found[1])}}}", call.path.partition("#")[0]
    )
    accepts = (
        (one for listed in reply.values() for one in listed)
        if isinstance(reply, dict)
        else [reply.media_type]
    )
    fixed = [p.name for p in call.parameters if p not in given]
    fixed += [
        p.name.lower()
        for p in given
        if p.location == "header" and IDEMPOTENCY_HEADER.fullmatch(p.name)
    ]
    fixed += [call.switch] if call.switch and isinstance(reply, Events) else []
    found = {
        "route": f"{call.method} {path}",
        "server": _address(call.server) if call.server else "the client's",
        "order of arguments": _listed(
            name for name, one in method.arguments.items() if one.positional
        ),
        "Accept header": _listed(dict.fromkeys(accepts)),
        "list of values that the client adds": _listed(fixed),
    }
    for parameter, name in given.items():
        style = [parameter.style or "the default", *["unescaped"] * parameter.reserved]
        if parameter.explode is not None and code.definitions.is_structured(
            method.arguments[name].shape
        ):
            style.append(f"explode={parameter.explode}")
        style += [f"inner lists joined by {parameter.inner!r}"] if parameter.inner else []
        found[f"style for `{name}`"] = _listed(style)
    return found


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(texts) or "empty"


def _reading(old: MethodCode, new: MethodCode) -> Iterator[str]:
    """Changes to how a stream or pages are read."""
    was, now = old.reply, new.reply
    if type(was) is not type(now):
        yield "would be another kind of method"
    elif isinstance(was, Paging) and isinstance(now, Paging):
        for before, after in ((was.otherwise or was, now.otherwise or now), (was, now)):
            if (walk_of(before), before.flag) != (walk_of(after), after.flag):
                parameter = f", parameter {after.parameter!r}" if after.parameter else ""
                yield f"would page in another way (style {after.style}{parameter})"
                break
    elif isinstance(was, Events) and isinstance(now, Events):
        if now.ends and not (was.ends and set(was.ends) <= set(now.ends)):
            yield f"its stream would have to end in {' or '.join(now.ends)}"
        same = attrs.evolve(
            now,
            media_type=was.media_type,
            hint=was.hint,
            tag=was.tag,
            ends=was.ends,
            named=was.named,
        )
        if same != was or not was.named.items() <= now.named.items():
            yield "would read its events in another way"


def _for_status(table: Mapping[str, T], status: str) -> T | None:
    keys = (status, f"{status[0]}XX", "default")
    return next((table[key] for key in keys if key in table), None)


def _sent_as(given: dict[str, Any], call: Call, code: PackageCode) -> str | None:
    """Where a client that was `given` some credentials sends them. `None` if it refuses them."""
    key, user, named = given.get("api_key"), given.get("username"), given.get("by_scheme", {})
    try:
        chosen = Credentials(code.schemes, key, user, None, named).choose(
            call.security or (), call.added_security
        )
    except ConfigurationError:
        return None
    places = (
        f"{one.kind} {one.name.lower() if one.kind == 'header' else one.name}".strip()
        for one in map(code.schemes.__getitem__, chosen)
    )
    return f"as {' and '.join(sorted(places))}" if chosen else "nowhere"
