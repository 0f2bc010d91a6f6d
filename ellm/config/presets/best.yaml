# Past the paper: more achievements, still without the game's reward or an oracle.
# It also learns to follow orders. `ellm sweep best` takes away each part in turn.
steps: 4M
env:
  success: strict
reward:
  rarity: 0.5
  repeats: 5  # a furnace takes four stones, and the paper's reward stops at the first
learner:
  gap: 0.6
  gamma: 0.95
  target_every: 80
  blocks: 1
  orders: 24
  epsilon_final: 0.1
  epsilon_fraction: 0.02
  epsilon_goals: 0.75
