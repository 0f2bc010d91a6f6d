# The fastest way to a good agent: `best`, with the default network, no orders and fewer updates.
steps: 1M
env:
  success: strict
reward:
  rarity: 0.5
  repeats: 5
learner:
  lr: 7e-4
  gap: 0.6
  gamma: 0.95
  samples_per_insert: 2
  target_every: 60
  epsilon_final: 0.1
  epsilon_fraction: 0.04
  epsilon_goals: 0.75
