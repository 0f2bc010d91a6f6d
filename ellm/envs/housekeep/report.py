"""How a report shows Housekeep: a panel for each episode of a flat, and their mean."""

BENCHMARK = "Housekeep"
PANEL = "{0.scene} #{0.episode}"
AVERAGES_PANELS = True
