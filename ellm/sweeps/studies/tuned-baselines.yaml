# Each method with the group of settings that suited it best in `tuning`, on other seeds.
version: 1
seeds: [0, 1, 2]
settings:
  steps: 160k
  learner.epsilon_fraction: 0.3
  env.success: loose  # the paper's reward and exploration
  reward: {rarity: 0, repeats: 0}
  learner.epsilon_goals: 0
  learner:  # a plain DQN
    {grid: false, width: 256, blocks: 0, double: true, gap: 0, lr: 5e-4, samples_per_insert: 3,
     target_every: 250, epsilon_final: 0.05}
variants:
  ellm-tuned:
    learner: {gap: 0.6, epsilon_final: 0.1, lr: 1e-3, target_every: 80, gamma: 0.8}
  everything-tuned: {method: everything, learner.gap: 0.6, learner.epsilon_final: 0.1}
  rnd-tuned: {method: rnd, learner.epsilon_final: 0.5, eval.epsilon: 0.5}
  noveld-tuned:
    method: noveld
    learner: {gap: 0.6, epsilon_final: 0.1, lr: 1e-3, target_every: 80, gamma: 0.8}
    bonus.weight: 3
  apt-tuned: {method: apt, learner.epsilon_final: 0.5, eval.epsilon: 0.5}
  random-play: {method: random}
