"""What is kept: run folders, here or in object storage, captioners, and the goal cache."""
