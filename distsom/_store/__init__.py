"""Model files, pickles and checkpoints. `upgrade` reads those that older releases wrote."""
