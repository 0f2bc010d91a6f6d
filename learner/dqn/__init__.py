"""The Q-network and its loss, in plain torch."""
