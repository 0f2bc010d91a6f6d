# A MiniHack task, named by env.variant.
steps: 1M
env:
  name: minihack
  variant: MiniHack-KeyRoom-S15-v0
goals:
  strategy: discover
learner:
  network: ellm.envs.nethack.network:GlyphNetwork
  lr: 1e-3
  batch_size: 128
  samples_per_insert: 2
  target_every: 30
  double: true
  epsilon_fraction: 0.03
  epsilon_goals: 0.3
  epsilon_rut: 5  # or it paces to and fro, where a wasted key press costs reward
actors:
  envs: 32
