"""The commands that use a trained agent, and the process that plays the live page's orders."""
