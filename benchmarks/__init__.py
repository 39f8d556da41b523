"""Speed, memory and quality against peers and published results. See docs/benchmarks.md."""
