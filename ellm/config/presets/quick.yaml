# A first agent that does something, in a few minutes: the default LLM, and a short, eager run.
steps: 100k
serial: true  # Ray would take a good part of that time to start
actors:
  envs: 32
learner:
  blocks: 0
  lr: 1e-3
  gamma: 0.93
  batch_size: 128
  target_every: 30
  learning_starts: 2000
  epsilon_fraction: 0.1
eval:
  episodes: 30
output:
  log_every: 5000
