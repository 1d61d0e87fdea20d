"""Stage 1: read an OpenAPI document and its overlays from files."""
