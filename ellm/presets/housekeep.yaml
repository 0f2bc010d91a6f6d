# Tidying one flat, by closed-form goals. Run `ellm housekeep fetch` first.
steps: 300k
env:
  name: housekeep
goals:
  strategy: closed
  calibration: 1
  max_goals: 64
reward:
  threshold: 0.999  # captions that differ in one word of many come closer than 0.99
actors:
  envs: 16
  fragment_length: 64
learner:
  epsilon_final: 0.1
eval:
  episodes: 20
  epsilon: 0.05  # the flat is the same each time, so only this tells episodes apart
