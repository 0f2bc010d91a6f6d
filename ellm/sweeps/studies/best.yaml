# What does each part of the `best` preset add? The runs are the start of the preset's.
version: 1
preset: best
seeds: [0, 1, 2]
settings:
  steps: 2M
variants:
  best:
  no-grid: {learner.grid: false}
  no-goal-exploration: {learner.epsilon_goals: 0}
  no-repeats: {reward.repeats: 0}
  no-rarity: {reward.rarity: 0}
  no-gap: {learner.gap: 0}
  no-blocks: {learner.blocks: 0}
  no-orders: {learner.orders: 0}
  more-practice: {learner.epsilon_orders: 0.25}
  default-discount: {learner.gamma: 0.97}
  more-replay: {learner.samples_per_insert: 4}
  slow-target: {learner.target_every: 250}
  double: {learner.double: true}
  half-rate: {learner.lr: 5e-4}
  double-width: {learner.width: 256}
  loose: {env.success: loose}
  everything: {method: everything}
