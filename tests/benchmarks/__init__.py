"""Benchmarks on the test cluster; docs/speed.md has their method and results."""
