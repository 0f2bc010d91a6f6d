# Tidying one flat, by closed-form goals. Run `ellm housekeep fetch` first.
steps: 600k
env:
  name: housekeep
goals:
  strategy: closed
  calibration: 1
  max_goals: 32
reward:
  threshold: 0.999  # captions that differ in one word of many come closer than 0.99
  penalty: 0.25
  rarity: 0
  repeats: 0  # or it would move one object to and fro
policy:
  goal_matches: false
  goal_pointer: true
learner:
  lr: 1e-3
  gamma: 0.98
  n_step: 5
  gap: 0.8  # or a turn and the turn back look as good as a step towards a distant goal
  batch_size: 128
  samples_per_insert: 1.5
  target_every: 50
  epsilon_goals: 0
  epsilon_fraction: 0.4
  epsilon_stretch: 10
  epsilon_rut: 5
  blocks: 0
  double: true
eval:
  episodes: 50
  epsilon: 0.1  # the flat is the same each time, so only this tells episodes apart
