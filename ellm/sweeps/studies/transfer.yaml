# Does ELLM need its novelty filter, and does it help on the seven tasks and the game's score?
version: 1
seeds: [0, 1, 2]
settings:
  steps: 800k
  env.success: loose  # the paper's reward and exploration
  reward: {rarity: 0, repeats: 0}
  learner.epsilon_goals: 0
  learner.epsilon_fraction: 0.2
methods: [ellm, no-filter, everything, rnd]
variants:
  no-filter: {goals.novelty_filter: false}
transfer:
  settings:
    steps: 100k
  arms:
    guided-ellm: {from: ellm, mode: guided}
    finetuned-ellm: {from: ellm, mode: finetune}
    guided-everything: {from: everything, mode: guided}
    guided-rnd: {from: rnd, mode: guided}
    scratch: {from: ellm, mode: scratch}
