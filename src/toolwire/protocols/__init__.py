"""Wire protocols, with no I/O. Each is a package of the same shape:

- `__init__.py` has its `WireProtocol` and its quirks, and imports no generated models.
- `request.py` has `OPTIONS` and `lower`, which converts a `Draft` to a request body.
- `turns.py` converts the conversation's messages for that body.
- `stream.py` has `Decoder`, which parses a reply and writes it into an `Assembler`.
- `operations.py`, if there is one, has its other requests, such as counting tokens.

To "lower" is to convert from toolwire's provider-neutral types to one protocol's wire models.
Shared code is in `encoding` (requests) and `decoding` (replies), which do not import each other.
`toolsets` handles deferred tools and namespaces, `importing` is `from_wire`, and `embeddings` has
the embeddings APIs.
"""
