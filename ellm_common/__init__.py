"""What all five packages need: errors, files, settings, plug-ins, and helper processes."""

import os

# Or Hugging Face's client calls its hub even to load a model from disk.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
