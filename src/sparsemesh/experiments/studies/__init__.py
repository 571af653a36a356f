"""Repeated experiments, declared in TOML. docs/studies.md describes them."""
