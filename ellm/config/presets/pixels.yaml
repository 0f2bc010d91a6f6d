# From Crafter's own 64 by 64 colour frame in place of symbols. Its replay takes 2.5 GB.
steps: 2M
env:
  observation: colour
learner:
  tile: 7
  width: 256
  lr: 7e-4
  gamma: 0.95
  batch_size: 128
  samples_per_insert: 2
  epsilon_fraction: 0.015
  replay_size: 200k
output:
  checkpoint_seconds: 600
