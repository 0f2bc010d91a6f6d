# Do discovered goals beat the control, with one set of prompts and no game reward?
version: 1
seeds: [0, 1, 2]
methods: [ellm, everything]
settings:
  eval.episodes: 100
environments:
  twc:
    preset: twc
    settings: {steps: 60k}
  housekeep:
    preset: housekeep
    settings: {goals.strategy: discover, eval.episodes: 50}
    vary: {env.episode: [1, 2, 5, 8]}
  babyai:
    settings:
      steps: 150k
      env.name: BabyAI-GoToLocal-v0
      env.description: You follow a mission in a room with a few objects.
      eval.episodes: 200
  crafter:
    settings: {goals.strategy: discover}
  nethack:
    preset: nethack
    settings: {steps: 300k}
