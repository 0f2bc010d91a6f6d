"""Turns captions into goals: prompts, parsing, backends, the cache and the batching actor."""
