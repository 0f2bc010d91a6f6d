"""What the policy sees, and how it acts."""
