# The paper's main figure: does ELLM explore Crafter from pixels better than its baselines?
version: 1
preset: pixels
seeds: [0, 1, 2]
settings:
  steps: 1M
  env.success: loose  # the paper's reward and exploration
  reward: {rarity: 0, repeats: 0}
  learner.epsilon_goals: 0
  learner.epsilon_fraction: 0.2
  learner.samples_per_insert: 2  # half the preset's time and memory
  learner.replay_size: 100k
methods: [ellm, no-goals, oracle, everything, novelty, uniform, rnd-tuned, apt-tuned, noveld-tuned, random]
variants:
  no-goals: {policy.goal_matches: false}
  # What `tuning` found, from symbols, to suit each bonus best:
  rnd-tuned: {method: rnd, learner.epsilon_final: 0.5, eval.epsilon: 0.5}
  apt-tuned: {method: apt, learner.epsilon_final: 0.5, eval.epsilon: 0.5}
  noveld-tuned: {method: noveld, learner.gamma: 0.8, bonus.weight: 3}
