"""Model files, pickles and checkpoints. Only `upgrade` knows what older releases wrote."""
