"""What earlier runs left: a package's manifest (`stored`), and its generated code (`code`)."""

from toolwire_codegen.manifest.stored import MANIFEST, Manifest, dumps, read_manifest

__all__ = ["MANIFEST", "Manifest", "dumps", "read_manifest"]
