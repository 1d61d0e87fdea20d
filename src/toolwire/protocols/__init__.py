"""Wire protocols, with no I/O. Each is a package of the same shape:

- `__init__.py` has its `WireProtocol` and its quirks, and imports no models.
- `request.py` has `OPTIONS` and `lower`, which turns a `Draft` into a generated model.
- `turns.py` lowers the conversation for it.
- `stream.py` has `Decoder`, which writes generated models into an `Assembler`.

The modules beside them are what all protocols share.
"""
