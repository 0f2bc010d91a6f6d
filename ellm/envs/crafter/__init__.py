"""Crafter's score, report sections, synthetic labels and engine benchmark."""
