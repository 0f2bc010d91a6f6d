"""Learned captioners, which see pixels only: the models, their format, and their actor."""
