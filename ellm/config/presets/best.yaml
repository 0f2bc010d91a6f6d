# The most achievements, still without the game's reward or an oracle. It also learns to follow
# orders. `ellm sweep best` takes away each part in turn.
steps: 7M
reward:
  rarity: 0.75
learner:
  orders: 24
  lr: 1e-3
  gamma: 0.98
  samples_per_insert: 3
  epsilon_final: 0.08
  epsilon_orders: 0.12
