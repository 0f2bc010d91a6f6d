"""`ellm preview`: what a reward would pay and charge, before any training."""
