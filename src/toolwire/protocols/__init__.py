"""Wire protocols, with no I/O. Each is a package of the same shape:

- `__init__.py` has its `WireProtocol` and its quirks, and imports no generated models.
- `request.py` has `OPTIONS` and `lower`, which converts a `Draft` to a request body.
- `turns.py` converts the conversation's messages for that body.
- `stream.py` has `Decoder`, which parses a reply and writes it into an `Assembler`.
- Where it has them: `rules.py` for what it requires of a history, `search.py` for its own tool
  search, `operations.py` for its other requests, and `importing.py` for `from_wire`.

To "lower" is to convert from toolwire's provider-neutral types to one protocol's wire models.
Shared code is in `history` (repairing a conversation), `encoding` (writing a request), `decoding`
(reading a reply) and `importing`. `embeddings` has the embeddings APIs.
"""
