"""Turns captions into goals: prompts, parsing, backends, the cache and the batching actor."""

import os

# Or Hugging Face's client calls its hub even to load a model from disk.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
