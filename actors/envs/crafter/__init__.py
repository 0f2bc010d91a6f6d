"""Crafter: a compiled engine, the `crafter` package as its reference, and the captioners."""
