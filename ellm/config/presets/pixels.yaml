# From Crafter's own 64 by 64 colour frame in place of symbols. Its replay takes 2.5 GB.
env:
  observation: colour
learner:
  tile: 7  # for a bonus's network, and for frames without a grid
  lr: 7e-4
  gamma: 0.95
  batch_size: 128
  replay_size: 200k
output:
  checkpoint_seconds: 600
