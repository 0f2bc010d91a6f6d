"""Looking into environments, goals and finished runs."""
