"""Batched environments that describe themselves in text."""
