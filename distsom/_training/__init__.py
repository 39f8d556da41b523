"""One loop that runs trainers and checkpoints them, and a trainer for each algorithm."""
