# Every real part, with the smallest model, for a few thousand steps.
steps: 10_000
llm:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
actors:
  envs: 16
learner:
  learning_starts: 1000
  replay_size: 20_000
eval:
  episodes: 10
output:
  log_every: 1000
