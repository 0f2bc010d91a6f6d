"""The ways to ask an LLM for goals."""
