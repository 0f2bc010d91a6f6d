"""MiniHack: small tasks on the engine of NetHack."""
