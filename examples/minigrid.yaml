steps: 60k
env:
  name: minigrid_rooms:Rooms
  variant: MiniGrid-DoorKey-6x6-v0
goals:
  strategy: closed
  calibration: 1
actors:
  envs: 16
learner:
  width: 64
