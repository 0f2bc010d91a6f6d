"""Carrying out a run: training, resuming, transfer and evaluation."""
