"""The steps of `validator`: salvage the schema, compile it, and explain a value that fails."""
