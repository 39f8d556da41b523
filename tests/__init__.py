"""A package, so that it comes before the folder `tests` that a peer of the benchmarks installs."""
