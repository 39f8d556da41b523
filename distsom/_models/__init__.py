"""The estimators: they check arguments, loop over passes, and keep the result."""
