"""Requests other than a model's turn: compaction, embeddings and token counts."""
