"""Build an `Api` from a document: find and name its operations, then convert their schemas."""

from collections.abc import Iterator, Mapping, Sequence

from toolwire.runtime.openapi import BaseClient
from toolwire_codegen.errors import CodegenError
from toolwire_codegen.modelling import names
from toolwire_codegen.modelling.api import Api
from toolwire_codegen.modelling.class_names import Claim, ClassNamer, Identity, name_fields
from toolwire_codegen.modelling.class_records import recognise, record_classes
from toolwire_codegen.modelling.naming import Naming, parameter_keys
from toolwire_codegen.modelling.normalise import Normaliser
from toolwire_codegen.modelling.routes import (
    OperationReader,
    RawOperation,
    find_operations,
    server_of,
)
from toolwire_codegen.modelling.security import Security
from toolwire_codegen.modelling.selection import Endpoint, select
from toolwire_codegen.modelling.shapes import Shape
from toolwire_codegen.reading.document import Document

_RESERVED_METHODS = names.BUILTIN_TYPES | {"models", *vars(BaseClient)}


def read_api(document: Document, selected: Sequence[str] = (), naming: Naming | None = None) -> Api:
    """Read the `selected` operations and the schemas that they use, or by default everything.

    A class can be recognised only by its fields. So the document is first read with new names, and
    then, if any class has to have another, read again.
    """
    naming = naming or Naming()
    records = naming.previous.classes
    api, claims = _read(document, selected, naming, {})
    former = recognise(records, api.definitions, claims, _slots(api, naming.former))
    wanted = naming.classes(claims, former)
    fields = {wanted.get(now, now): records[old].fields or {} for now, old in former.items()}
    if any(now != name for now, name in wanted.items()):
        kept = {claims[now].identity: name for now, name in wanted.items()}
        api, claims = _read(document, selected, naming, kept)
    name_fields(api.definitions, fields, naming.options)
    naming.given.classes = record_classes(api.definitions, claims, _slots(api, {}))
    return api


def _read(
    document: Document, selected: Sequence[str], naming: Naming, kept: Mapping[Identity, str]
) -> tuple[Api, dict[str, Claim]]:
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
    by_id = {endpoint.operation_id: name for endpoint, name in method_names.items()}
    namer = ClassNamer(naming.options, by_id, kept)
    try:
        normaliser = Normaliser(document, naming.options, namer)
        if not selected:
            normaliser.components()
            for _, node in root["webhooks"].items():
                node.note("skipped: a webhook is a request that the server makes")
        reader = OperationReader(normaliser, security, server_of(root))
        # Even an operation that will be skipped is read, so that all its faults are listed.
        read = {e: reader.operation(found[e], method_names[e]) for e in found if e in wanted}
        definitions = normaliser.finish()
    except RecursionError:
        raise CodegenError(f"{document.path}: its schemas are combined too deeply.") from None
    api = Api(
        title=root["info"].text("title").strip(),
        version=root["info"].text("version").strip(),
        server=reader.server,
        schemes=security.schemes,
        states_security=security.stated,
        operations=[one for endpoint, one in read.items() if _check_whole(found[endpoint])],
        definitions=definitions,
        naming=naming,
    )
    return api, namer.claims


def _check_whole(operation: RawOperation) -> bool:
    """False, with a note, if a dangling reference hides what a call must send or will receive."""
    node = operation.node
    responses = node["responses"].resolved()
    successes = [one for status, one in responses.items() if status.startswith("2")]
    needed = [node, node["requestBody"], responses, *successes, *operation.parameters()]
    if any(one.resolved().is_missing for one in needed):
        node.note("skipped: the operation depends on a dangling reference", fault=True)
        return False
    return True


def _slots(api: Api, method_names: Mapping[str, str]) -> Iterator[tuple[str, Shape]]:
    """The places where operations hold values. `method_names` replaces the methods' own names."""
    for operation in api.operations:
        method, parameters = method_names.get(operation.name, operation.name), operation.parameters
        for key, parameter in zip(parameter_keys(parameters), parameters, strict=True):
            yield f"{method} {key}", parameter.shape
        for place, contents in {"body": operation.body, **operation.responses}.items():
            for content in contents:
                yield f"{method} {place} {content.media_type}", content.shape
