"""Stage 3: write the operations and types as Python source."""
