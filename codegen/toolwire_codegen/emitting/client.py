"""Emit the modules of a client: `Client`, any groups of methods, and any tools."""

from collections import Counter
from collections.abc import Callable

from toolwire.runtime.openapi.parameters import PLACEHOLDER
from toolwire_codegen.emitting.methods import IMPORTS, MethodWriter, constructor, security_of
from toolwire_codegen.emitting.python import docstring
from toolwire_codegen.emitting.tools import emit_tools
from toolwire_codegen.modelling.api import Api
from toolwire_codegen.modelling.client.methods import Group, Method
from toolwire_codegen.modelling.client.tools import plan_tools
from toolwire_codegen.modelling.naming import identifiers


def emit_client(api: Api, all_groups: list[Group], header: Callable[[str], str]) -> dict[str, str]:
    """The source of the client's modules, by path. `header` starts a module, given its subject."""
    counts = Counter(security_of(one) for group in all_groups for one in group.methods.values())
    usual = counts.most_common(1)[0][0] if counts else ("[]", "[]")
    own, *groups = all_groups
    taken: set[str] = set()
    classes = {
        g.name: identifiers.claim([f"{identifiers.class_name(g.name)}Group"], taken) for g in groups
    }
    client = ["if TYPE_CHECKING:"] if groups else []
    client += [f"    from .groups.{name} import {cls}" for name, cls in classes.items()]
    client += _client_class(api, usual)
    client += [_group_property(group, classes[group.name]) for group in groups]
    client += _methods(api, own, usual, {*own.methods, *classes})
    modules = {"client.py": _module(header("the client"), ".", client)}
    for group in groups:
        lines = [f"class {classes[group.name]}(Group):", f"    {docstring(group.description, 4)}"]
        lines += _methods(api, group, usual, set(group.methods))
        about = f"the methods of `client.{group.name}`"
        modules[f"groups/{group.name}.py"] = _module(header(about), "..", lines)
    if groups:
        modules["groups/__init__.py"] = header("a module for each group of methods")
    if api.options.tools:
        catalog = plan_tools(api, all_groups)
        modules["tools.py"] = header("the operations as tools") + emit_tools(catalog)
    return modules


def _module(header: str, package: str, lines: list[str]) -> str:
    return "\n".join([header, IMPORTS.format(package=package), *lines])


def _client_class(api: Api, usual_security: tuple[str, str]) -> list[str]:
    schemes = (f"{name!r}: {constructor(one, positional=2)}" for name, one in api.schemes.items())
    lines = ["class Client(BaseClient):", f"    {docstring(_about(api), 4)}", ""]
    if api.server:
        lines.append(f"    _server = {constructor(api.server, positional=2)}")
    servers = filter(None, [api.server, *(operation.server for operation in api.operations)])
    variables = sorted({name for server in servers for name in PLACEHOLDER.findall(server.url)})
    lines.append(f"    _server_variables = {tuple(variables)!r}")
    lines.append(f"    _schemes: ClassVar = {{{', '.join(schemes)}}}")
    security, added = usual_security
    lines.append(f"    _security: ClassVar = {security}")
    if added != "[]":
        lines.append(f"    _added_security: ClassVar = {added}")
    if api.has_decimals:
        lines.append("    _has_decimals = True")
    return lines


def _group_property(group: Group, class_name: str) -> str:
    return f"""
    @cached_property
    def {group.name}(self) -> {class_name}:
        {docstring(group.description, 8)}
        from .groups.{group.name} import {class_name}

        return {class_name}(self)"""


def _methods(
    api: Api, group: Group, usual_security: tuple[str, str], members: set[str]
) -> list[str]:
    """The source of a group's methods, in a class that has these `members`."""
    families: dict[str, dict[str, Method]] = {}
    for name, method in group.methods.items():
        families.setdefault(method.operation.name, {})[name] = method
    return [
        MethodWriter(api, name, family, usual_security, members).source()
        for family in families.values()
        for name in family
    ]


def _about(api: Api) -> str:
    places = {"bearer": "a bearer token", "basic": "`username` and `password`"}
    schemes = [
        f"- {name}: {places.get(scheme.kind) or f'the {scheme.kind} `{scheme.name}`'}"
        for name, scheme in api.schemes.items()
    ]
    server = "Pass `base_url`: the document names no server."
    if api.server:
        server = f"The server is {api.server.url}, unless you pass `base_url`."
        if not api.server.is_absolute:
            server = f"Pass `base_url`, ending in the document's relative address, {api.server.url}"
    return "\n".join(
        [
            f"{api.title or 'The API'}: one method for each operation.\n",
            f"{server}\nSee `BaseClient` for the other arguments. The security schemes:\n",
            *schemes,
        ]
    )
