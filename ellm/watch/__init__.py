"""Watching a run: one status, shown on a live page, in the terminal and through Prometheus."""
