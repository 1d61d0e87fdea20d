"""The manifest: the names and options of a generated package, which the next run starts from."""

from toolwire_codegen.manifest.stored import MANIFEST, Manifest, dumps, read_manifest

__all__ = ["MANIFEST", "Manifest", "dumps", "read_manifest"]
