"""Captions for an environment that has no captioners, from the fields that it names."""
