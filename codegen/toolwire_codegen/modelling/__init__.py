"""Stage 2: model the document as operations and the shapes that they carry."""
