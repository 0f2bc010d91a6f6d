"""Code that follows the goal loop without changing it."""
