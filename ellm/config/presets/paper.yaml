# The paper's agent: pixels, the Nature CNN, its hyperparameters, and open-ended goals.
# It wants a GPU: add --set learner.gpus=0.1. Its replay takes 7 GB.
steps: 5M
env:
  observation: pixels
goals:
  strategy: open
policy:
  goal_matches: false
  goal_embeddings: true
  state_caption: true
learner:
  lr: 6.25e-5
  gamma: 0.99
  batch_size: 64
  samples_per_insert: 16  # an update every 4 steps
  target_every: 2000  # every 8,000 steps
  epsilon_final: 0.01
  replay_size: 1M
  priority_exponent: 0
  width: 512
  text_width: 512
actors:
  envs: 16
output:
  checkpoint_seconds: 1800
