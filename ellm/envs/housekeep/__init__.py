"""Housekeep's data, and how well an LLM agrees with its annotators."""
