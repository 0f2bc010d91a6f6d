steps: 60k
env:
  name: minigrid_rooms:Rooms
  variant: MiniGrid-DoorKey-6x6-v0
goals:
  strategy: discover
actors:
  envs: 16
learner:  # many small updates, since the run is short
  width: 64
  lr: 1e-3
  batch_size: 64
  samples_per_insert: 4
  target_every: 50
