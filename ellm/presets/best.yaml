# Past the paper: the most achievements that we can get, still without the game's reward.
steps: 5M
env:
  success: strict
reward:
  rarity: 0.5
  repeats: 5
learner:
  epsilon_final: 0.1
  epsilon_fraction: 0.04
  epsilon_goals: 0.75
