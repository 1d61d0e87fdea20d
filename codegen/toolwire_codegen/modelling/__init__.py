"""Stage 2: reduce the document to operations and the types (shapes) that they use."""
