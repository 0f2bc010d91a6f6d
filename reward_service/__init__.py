"""Pays for captions that match goals: the encoder, the matchers, and tables of text."""
