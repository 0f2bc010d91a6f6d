# The paper's agent: its reward, loose success, pixels, the Nature CNN and its hyperparameters.
# Its open-ended goals need a model like its Codex, so this asks the default model factored ones.
# It wants a GPU: add --set learner.gpus=0.1. Its replay takes 7 GB.
steps: 5M
env:
  observation: pixels
  success: loose
reward:
  rarity: 0
  repeats: 0
policy:
  goal_matches: false
  goal_embeddings: true
  state_caption: true
learner:
  lr: 6.25e-5
  gamma: 0.99
  gap: 0
  double: true
  batch_size: 64
  samples_per_insert: 16  # an update every 4 steps
  target_every: 2000  # every 8,000 steps
  epsilon_final: 0.01
  epsilon_fraction: 0.2
  epsilon_goals: 0
  replay_size: 1M
  priority_exponent: 0
  width: 512
  blocks: 0
  text_width: 512
actors:
  envs: 16
output:
  checkpoint_seconds: 1800
