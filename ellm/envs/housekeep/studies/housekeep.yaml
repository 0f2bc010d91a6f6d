# Does ELLM tidy a flat better than the baselines, and does that help with the human arrangement?
version: 1
preset: housekeep
seeds: [0, 1, 2]
vary:
  env.episode: [1, 2, 5, 8]
methods: [oracle, ellm, no-filter, novelty, rnd, apt, random]
variants:
  no-filter: {goals.novelty_filter: false}
transfer:
  arms:
    guided-ellm: {from: ellm, mode: guided}
    finetuned-ellm: {from: ellm, mode: finetune}
    guided-rnd: {from: rnd, mode: guided}
    scratch: {from: ellm, mode: scratch}
