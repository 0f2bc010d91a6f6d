"""Turns captions into goals: strategies, backends, the cache and the batching actor."""
