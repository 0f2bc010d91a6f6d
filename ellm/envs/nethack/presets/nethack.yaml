# The whole game, with the 23 actions of NetHackScore.
steps: 1M
env:
  name: nethack
  variant: NetHackScore-v0
goals:
  strategy: discover
learner:
  network: ellm.envs.nethack.network:GlyphNetwork
  options:
    first_move: 1
  lr: 1e-3
  batch_size: 128
  samples_per_insert: 2
  target_every: 50
  double: true
  epsilon_fraction: 0.1
  epsilon_rut: 5
actors:
  envs: 32
eval:
  epsilon: 0.1  # as in training: a greedy agent repeats a key that takes no game time
