"""NetHack, and all that MiniHack shares with it. It uses only what `ellm` exports."""
