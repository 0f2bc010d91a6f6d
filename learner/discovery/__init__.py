"""The learner's side of `goals.strategy=discover`: the catalogue, and the LLM's verdicts on it."""
