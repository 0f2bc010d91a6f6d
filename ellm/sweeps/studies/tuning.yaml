# Gives a method, named with `--set method=NAME`, the same tuning as any other: eight groups of
# settings, on a seed that no result uses. Without a bonus, it ignores the `bonus` settings.
version: 1
seeds: [100]
settings:
  steps: 120k
  learner.epsilon_fraction: 0.4
  env.success: loose  # the paper's reward and exploration
  reward: {rarity: 0, repeats: 0}
  learner.epsilon_goals: 0
  learner:  # a plain DQN
    {grid: false, width: 256, blocks: 0, double: true, gap: 0, lr: 5e-4, samples_per_insert: 3,
     target_every: 250, epsilon_final: 0.05}
variants:
  default:
  gap: {learner.gap: 0.6, learner.epsilon_final: 0.1}
  eager:
    learner: {gap: 0.6, epsilon_final: 0.1, lr: 1e-3, target_every: 80}
    bonus.lr: 2e-3
  aimed:
    learner: {gap: 0.6, epsilon_final: 0.1, lr: 1e-3, target_every: 80, epsilon_goals: 0.75}
    env.success: strict
    bonus.weight: 10
  near-sighted:
    learner: {gap: 0.6, epsilon_final: 0.1, lr: 1e-3, target_every: 80, gamma: 0.8}
    bonus.weight: 3
  far-sighted: {learner.gamma: 0.99, bonus.lr: 1e-4, bonus.width: 128}
  noisy: {learner.epsilon_final: 0.5, eval.epsilon: 0.5}
  captions: {learner.epsilon_final: 0.2, eval.epsilon: 0.2, bonus.captions: true}
