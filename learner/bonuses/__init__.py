"""Exploration bonuses, which the learner pays as it samples."""
