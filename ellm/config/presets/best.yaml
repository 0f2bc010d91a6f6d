# Past the paper: more achievements, still without the game's reward or an oracle.
# `ellm sweep best` takes away each part in turn.
steps: 4M
env:
  success: strict
reward:
  rarity: 0.5
  repeats: 5  # a furnace takes four stones, and the paper's reward stops at the first
learner:
  gap: 0.6
  epsilon_final: 0.1
  epsilon_fraction: 0.05
  epsilon_goals: 0.75
