"""Build an `Api` from a document: find and name its operations, then convert their schemas."""

import difflib
from collections.abc import Mapping, Sequence

from toolwire.runtime.openapi import BaseClient
from toolwire.runtime.openapi.parameters import PLACEHOLDER
from toolwire_codegen.errors import CodegenError
from toolwire_codegen.modelling import names
from toolwire_codegen.modelling.api import Api
from toolwire_codegen.modelling.normalise import Normaliser
from toolwire_codegen.modelling.routes import (
    OperationReader,
    RawOperation,
    find_operations,
    server_of,
)
from toolwire_codegen.modelling.security import Security
from toolwire_codegen.reading.document import Document

_RESERVED_METHODS = names.BUILTIN_TYPES | {"models", *vars(BaseClient)}


def read_api(
    document: Document,
    selected: Sequence[str] = (),
    previous: Mapping[str, Mapping[str, str]] | None = None,
) -> Api:
    """Read the `selected` operations and the schemas that they use, or by default everything.

    Classes and methods that are named in `previous` and still exist keep their names. A first pass
    finds which still exist, and a second runs only if the first renamed any.
    """
    try:
        api = _read(document, selected, {})
        kept = {
            group: {key: name for key, name in given.items() if key in api.names.get(group, {})}
            for group, given in (previous or {}).items()
        }
        same = all(given.items() <= api.names[group].items() for group, given in kept.items())
        return api if same else _read(document, selected, kept)
    except RecursionError:
        raise CodegenError(f"{document.path}: its schemas are combined too deeply.") from None


def _read(
    document: Document, selected: Sequence[str], previous: Mapping[str, Mapping[str, str]]
) -> Api:
    root = document.root
    found = list(find_operations(root))
    namer = names.Namer(previous.get("methods"), "_")
    # Operations with an id are named first. Sorting makes names independent of document order.
    ordered = sorted(found, key=lambda one: (not one.node.text("operationId"), one.route))
    method_names = {one.route: _method_name(namer, one) for one in ordered}
    chosen = _select(found, method_names, selected)
    parameters = (node.resolved() for one in found for node in one.parameters())
    headers = (node.text("name") for node in parameters if node.text("in") == "header")
    security = Security(root, [one.node for one in found], headers)
    normaliser = Normaliser(document, previous.get("classes"))
    if not selected:
        normaliser.components()
        for _, node in root["webhooks"].items():
            node.note("skipped: a webhook is a request that the server makes")
    reader = OperationReader(normaliser, security, server_of(root))
    operations = [reader.operation(one, method_names[one.route]) for one in chosen]
    definitions = normaliser.finish()
    return Api(
        title=root["info"].text("title").strip(),
        version=root["info"].text("version").strip(),
        server=reader.server,
        schemes=security.schemes,
        states_security=security.stated,
        operations=operations,
        definitions=definitions,
        names={
            "classes": {
                k: name for k, name in normaliser.namer.names.items() if name in definitions
            },
            "methods": namer.names,
        },
    )


def _method_name(namer: names.Namer, found: RawOperation) -> str:
    operation_id = found.node.text("operationId")
    from_route = PLACEHOLDER.sub(r" by \1", found.route.replace(found.method, found.method.lower()))
    candidates = (
        [operation_id, f"{operation_id} {found.method}"] if names.words(operation_id) else []
    )
    spelled = [
        names.snake(candidate, _RESERVED_METHODS, "call")
        for candidate in candidates or [from_route]
    ]
    return namer.claim(f"{found.route} {operation_id}".strip(), *spelled)


def _select(
    found: list[RawOperation], method_names: dict[str, str], selected: Sequence[str]
) -> list[RawOperation]:
    def spellings(one: RawOperation) -> set[str]:
        return {one.node.text("operationId"), one.route, method_names[one.route]} - {""}

    check_known(selected, {spelling for one in found for spelling in spellings(one)})
    return [one for one in found if not selected or spellings(one).intersection(selected)]


def check_known(selected: Sequence[str], known: set[str]) -> None:
    """Raise an error, with suggestions, if a selected operation is not in `known`."""
    for wanted in selected:
        if wanted not in known:
            close = difflib.get_close_matches(wanted, sorted(known), n=3)
            advice = f" Did you mean {' or '.join(close)}?" if close else ""
            raise CodegenError(f"There is no operation {wanted!r}.{advice}")
