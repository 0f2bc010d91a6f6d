"""Pays for captions that resemble goals: the encoder, embedding tables and the cosine reward."""

import os

# Or Hugging Face's client calls its hub even to load a model from disk.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
