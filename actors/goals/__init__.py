"""Where goals come from, which of them are active, and what they pay."""
