# Do discovered goals speed up learning where the game's own, sparse reward is paid too?
version: 1
preset: minihack
seeds: [0, 1, 2]
methods: [ellm, everything]
settings:
  reward.game_weight: 1
  eval.episodes: 100
  output.log_every: 5000
environments:
  key-room:
    settings: {steps: 150k, env.variant: MiniHack-KeyRoom-S15-v0}
  lava:
    settings: {steps: 100k, env.variant: MiniHack-LavaCross-Levitate-Potion-Pickup-Restricted-v0}
  wand:
    settings:
      {steps: 250k, env.variant: MiniHack-WoD-Medium-Restricted-v0, learner.epsilon_fraction: 0.06}
