# The defaults are those of the settings themselves: see `ellm config`.
