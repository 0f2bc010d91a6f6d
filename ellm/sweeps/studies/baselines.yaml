# Does ELLM explore better than the paper's baselines, and does it need its novelty filter?
version: 1
seeds: [0, 1, 2]
settings:
  steps: 800k
  env.success: loose  # the paper's reward and exploration
  reward: {rarity: 0, repeats: 0}
  learner.epsilon_goals: 0
  learner.epsilon_fraction: 0.2
methods: [ellm, oracle, everything, no-filter, novelty, uniform, rnd, noveld, apt, random]
variants:
  no-filter: {goals.novelty_filter: false}
