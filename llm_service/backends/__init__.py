"""What serves the language model."""
