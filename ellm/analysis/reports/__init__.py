"""Compares runs: one HTML page, and its figures and tables as files."""
