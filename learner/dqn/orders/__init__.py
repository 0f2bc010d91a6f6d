"""Orders: learning to achieve one goal at a time, and following one that a user gives."""
