"""Many runs from one command: methods, seeds, settings and downstream tasks."""
