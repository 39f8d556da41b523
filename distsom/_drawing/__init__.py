"""The parts of the pictures that `distsom.plot` and the report draw."""
