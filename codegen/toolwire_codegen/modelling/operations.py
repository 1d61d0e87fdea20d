"""Build an `Api` from a document: find and name its operations, then convert their schemas."""

from collections.abc import Sequence

from toolwire.runtime.openapi import BaseClient
from toolwire_codegen.errors import CodegenError
from toolwire_codegen.modelling import names
from toolwire_codegen.modelling.api import Api
from toolwire_codegen.modelling.naming import Naming
from toolwire_codegen.modelling.normalise import Normaliser
from toolwire_codegen.modelling.routes import (
    OperationReader,
    find_operations,
    server_of,
)
from toolwire_codegen.modelling.security import Security
from toolwire_codegen.modelling.selection import Endpoint, select
from toolwire_codegen.reading.document import Document

_RESERVED_METHODS = names.BUILTIN_TYPES | {"models", *vars(BaseClient)}


def read_api(document: Document, selected: Sequence[str] = (), naming: Naming | None = None) -> Api:
    """Read the `selected` operations and the schemas that they use, or by default everything."""
    try:
        naming = naming or Naming()
        if recorded := naming.previous.classes:  # Those that are gone give up their names.
            present = _read(document, selected, Naming()).naming.given.classes
            naming.previous.classes = {k: v for k, v in recorded.items() if k in present}
        return _read(document, selected, naming)
    except RecursionError:
        raise CodegenError(f"{document.path}: its schemas are combined too deeply.") from None


def _read(document: Document, selected: Sequence[str], naming: Naming) -> Api:
    root = document.root
    found = {
        Endpoint(one.method, one.path, one.node.text("operationId"), one.tags): one
        for one in find_operations(root)
    }
    method_names = naming.methods(list(found), _RESERVED_METHODS)
    wanted = select(method_names, selected)
    parameters = (node.resolved() for one in found.values() for node in one.parameters())
    headers = (node.text("name") for node in parameters if node.text("in") == "header")
    security = Security(root, [one.node for one in found.values()], headers)
    normaliser = Normaliser(document, naming)
    if not selected:
        normaliser.components()
        for _, node in root["webhooks"].items():
            node.note("skipped: a webhook is a request that the server makes")
    reader = OperationReader(normaliser, security, server_of(root))
    operations = [reader.operation(found[e], method_names[e]) for e in found if e in wanted]
    definitions = normaliser.finish()
    return Api(
        title=root["info"].text("title").strip(),
        version=root["info"].text("version").strip(),
        server=reader.server,
        schemes=security.schemes,
        states_security=security.stated,
        operations=operations,
        definitions=definitions,
        naming=naming,
    )
