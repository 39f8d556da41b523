"""Reading rows in blocks, and writing results."""
