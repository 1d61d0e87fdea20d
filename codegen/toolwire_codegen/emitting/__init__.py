"""Stage 3: write the model as Python source."""
