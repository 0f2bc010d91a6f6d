"""`goals.strategy=discover`: the LLM grades the captions that occur in play."""
