"""The core of ELLM: it suggests goals for states, and pays for transitions."""
