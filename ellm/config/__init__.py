"""Settings: what there is to set, presets, and reading them from files and the command line."""
