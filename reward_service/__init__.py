"""Pays for captions that resemble goals: the encoder, embedding tables and the cosine reward."""
