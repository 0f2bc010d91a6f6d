"""Ray: joining a cluster or starting a private one, and finding room on it."""
