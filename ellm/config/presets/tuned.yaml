# The fastest way to a good agent: `best` without orders, and with more and cheaper updates.
steps: 1M
env:
  success: strict
reward:
  rarity: 0.5
  repeats: 5
learner:
  lr: 1.2e-3
  gap: 0.6
  double: false
  gamma: 0.95
  samples_per_insert: 4
  target_every: 40
  blocks: 1
  epsilon_final: 0.1
  epsilon_fraction: 0.02
  epsilon_goals: 0.75
