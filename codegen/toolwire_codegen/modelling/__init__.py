"""Stage 2: reduce a document to an `Api`, and plan the client for it.

`operations.read_api` is the entry. It uses `schemas/` for types and `naming/` for Python names.
`client/` and `paging/` then decide what to generate for each operation.
"""
