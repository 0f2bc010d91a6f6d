"""The settings that suit Crafter better than the general defaults."""

# If these deeds paid again, the agent would spend all that it gathers on them.
DEFAULTS = {"reward.once": ("make *", "place *", "sleep")}
