"""The one pass over the blocks, and each thing that is computed with it."""
