"""Reading an OpenAPI document."""

from pathlib import Path

import yaml

from toolwire_codegen.document import Document
from toolwire_codegen.errors import CodegenError


def load(path: Path) -> Document:
    """Read a JSON or YAML document."""
    try:
        return Document(str(path), yaml.load(path.read_bytes(), yaml.CSafeLoader))
    except (OSError, yaml.YAMLError) as error:
        raise CodegenError(f"{path}: {error}") from None
