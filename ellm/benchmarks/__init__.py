"""What `ellm bench` measures. Each comparison is made side by side, in one run."""
