"""Benchmarks; docs/results/performance.md has their method and current figures."""
