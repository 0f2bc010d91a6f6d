"""Following a run: its logs, and one status for the live page, the terminal and Prometheus."""
