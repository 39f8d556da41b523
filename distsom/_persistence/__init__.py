"""Model files and checkpoints, with one explicit codec for each format version, and other programs' maps."""
