"""The searches and the Gram sums on an NVIDIA GPU. CuPy is imported only once one is used."""
