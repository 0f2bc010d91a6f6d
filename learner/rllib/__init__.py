"""All that touches RLlib's internals."""
