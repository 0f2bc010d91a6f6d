"""A trained agent at play."""
