"""Prioritised n-step replay."""
