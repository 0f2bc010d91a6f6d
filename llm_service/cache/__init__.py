"""The prompt-to-goals cache, in Redis or in a SQLite file."""
