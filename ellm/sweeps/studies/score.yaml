# Crafter's score by its own protocol, but without its reward.
version: 1
seeds: [0, 1, 2]
methods: [ellm, everything]
settings:
  steps: 1M
  env.rules: stock
environments:
  package:  # the `crafter` package itself, which is slow
    preset: pixels
    seeds: [0]
    methods: [ellm]
    settings: {env.engine: reference}
  pixels:
    preset: pixels
  symbols:  # every episode counts, so it pays to learn sooner
    settings:
      actors.envs: 32
      reward.rarity: 0.75
      learner: {samples_per_insert: 8, learning_starts: 2000, epsilon_fraction: 0.01}
