# Does pretraining help on the seven downstream tasks and the game's score?
version: 1
seeds: [0, 1, 2]
settings:
  steps: 800k
  env.success: loose  # the paper's reward and exploration
  reward: {rarity: 0, repeats: 0}
  learner.epsilon_goals: 0
  learner.epsilon_fraction: 0.2
methods: [ellm, rnd]
transfer:
  settings:
    steps: 300k
  arms:
    instructed-ellm: {from: ellm, mode: instructed}
    guided-ellm: {from: ellm, mode: guided}
    finetuned-ellm: {from: ellm, mode: finetune}
    guided-rnd: {from: rnd, mode: guided}
    scratch: {from: ellm, mode: scratch}
