# What does each part of ELLM add? The open-ended variant wants a GPU or a server.
version: 1
seeds: [0, 1, 2]
settings:
  steps: 800k
  env.success: loose  # the paper's reward and exploration
  reward: {rarity: 0, repeats: 0}
  learner.epsilon_goals: 0
  learner.epsilon_fraction: 0.2
variants:
  ellm:
  no-filter: {goals.novelty_filter: false}
  no-goal-input: {policy.goal_matches: false}
  goal-embeddings: {policy.goal_matches: false, policy.goal_embeddings: true}
  state-caption: {policy.state_caption: true}
  strict: {env.success: strict}
  llm-360M: {llm.model: HuggingFaceTB/SmolLM2-360M-Instruct}
  with-rnd: {bonus.name: rnd, bonus.weight: 0.3}
  open-ended: {goals.strategy: open}
