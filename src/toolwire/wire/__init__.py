"""Wire models, one module a protocol, generated from `schemas/`."""
