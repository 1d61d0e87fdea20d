"""Load an OpenAPI or Swagger document, with a specific error for each other kind of file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolwire_codegen.errors import CodegenError, Note
from toolwire_codegen.reading.document import Document
from toolwire_codegen.reading.parse import parse_file, unshared
from toolwire_codegen.reading.swagger import convert

_MAX_VERSION_SHOWN = 20  # Characters quoted in an error message.


def load(path: Path, overlays: Sequence[Path] = (), ref_root: Path | None = None) -> Document:
    """Read a document and apply overlays. Its references may reach files under `ref_root`."""
    if re.match(r"https?:/", path.as_posix()):
        raise CodegenError("Nothing is fetched: download the document and pass the file.")
    notes: list[Note] = []
    data = parse_file(path, notes)
    if problem := _not_openapi(data):
        raise CodegenError(f"{path}{problem}")
    is_swagger = "openapi" not in data
    if not is_swagger:
        data.pop("swagger", None)  # Later stages know Swagger by this key.
    is_edited = is_swagger or overlays
    document = Document(path, unshared(data) if is_edited else data, ref_root or path.parent, notes)
    for overlay in overlays:
        from toolwire_codegen.reading.overlay import apply_overlay  # JSONPath is slow to import.

        apply_overlay(document, overlay)
    for key in ("paths", "components"):
        document.root[key].expect(dict)
    document.root["components"]["schemas"].expect(dict)
    if is_swagger:
        convert(document)
    return document


def _not_openapi(data: Any) -> str | None:
    """Why `data` is not a document that we read, as text to follow the file name, or `None`."""
    if not isinstance(data, dict):
        return f": {'is empty' if data is None else 'holds no object'}; expected OpenAPI 3."
    if "openapi" in data:
        if re.match(r"3\.[012](?!\d)", str(data["openapi"]).strip()):
            return None
        version = str(data["openapi"])[:_MAX_VERSION_SHOWN]
        return f"#/openapi: version {version} is not supported; 3.0 to 3.2 are."
    if "swagger" in data:
        if re.fullmatch(r"2(\.0)*", version := str(data["swagger"]).strip()):
            return None
        return f"#/swagger: version {version[:_MAX_VERSION_SHOWN]} is not supported; 2.0 is."
    if "discoveryVersion" in data or str(data.get("kind")).startswith("discovery#"):
        return "#/kind: this is a Google discovery document. Convert it to OpenAPI 3 first."
    if "overlay" in data:
        return "#/overlay: this is an overlay. Pass it with --overlay, after the document."
    return ": has no `openapi` key, and no `swagger` key, so it is not an OpenAPI document."
