# What `scripts/write-results` puts in each table. A cell has the keys of its table, row and column.
#   file, figure: a file in this folder, and its column
#   runs: a pattern for its runs, in which {} is the `method`
#   less: a method to subtract, seed by seed
#   seeds: each seed follows the mean
#   scale: a factor; a success rate is in percent anyway
#   text: the key whose value is the cell's text
headline:
  heading: Environment
  columns:
    Measure: {text: measure}
    ELLM: {method: ellm}
    Without an LLM: {method: everything}
    Difference: &lead {method: ellm, less: everything}
  rows:
    Crafter, from pixels:
      {file: score, runs: "pixels/{}", figure: training_crafter_score, measure: "Its score, %"}
    Crafter, with discovered goals: &crafter
      {file: discovered, runs: "crafter/{}", figure: achievements_per_episode, measure: Achievements}
    TextWorld Commonsense: &twc
      {file: discovered, runs: "twc/{}", figure: success_rate, measure: "Objects in place, %"}
    Housekeep: &housekeep
      {file: discovered, runs: "housekeep/{}_*", figure: success_rate, measure: "Objects in place, %"}
    BabyAI GoToLocal: &babyai
      {file: discovered, runs: "babyai/{}", figure: success_rate, measure: "Success, %"}
    NetHack: &nethack {file: discovered, runs: "nethack/{}", figure: game_reward, measure: Its score}

score:
  heading: The agent sees
  file: score
  figure: training_crafter_score
  seeds: true
  columns:
    ELLM: {method: ellm}
    The control: {method: everything}
    Difference: *lead
  rows:
    Pixels: {runs: "pixels/{}"}
    Pixels, on the `crafter` package, one seed: {runs: "package/{}"}
    Symbols: {runs: "symbols/{}"}
    "Pixels: the trained agent's achievements per episode":
      {runs: "pixels/{}", figure: achievements_per_episode}

discovered:
  heading: Environment
  file: discovered
  seeds: true
  columns:
    Measure: {text: measure}
    ELLM: {method: ellm}
    The control: {method: everything}
    Difference: *lead
  rows:
    "`twc`, test fold, 60k steps": *twc
    Housekeep, the mean of four tasks: *housekeep
    BabyAI GoToLocal, 150k steps: *babyai
    Crafter, 1M steps: *crafter
    NetHackScore, 300k steps: *nethack

housekeep:
  heading: Task (`env.episode`)
  file: discovered
  figure: success_rate
  seeds: true
  columns:
    ELLM: {method: ellm}
    The control: {method: everything}
  rows:
    "1": {runs: "housekeep/{}_*=1"}
    2, on which the prompts were chosen: {runs: "housekeep/{}_*=2"}
    "5": {runs: "housekeep/{}_*=5"}
    "8": {runs: "housekeep/{}_*=8"}

minihack:
  heading: Task
  file: minihack
  seeds: true
  columns:
    Solved, %: {text: when}
    ELLM: {method: ellm}
    The control: {method: everything}
    Difference: *lead
  rows:
    KeyRoom-S15: {runs: "key-room/{}", figure: training_success_rate, when: Over 150k steps}
    KeyRoom-S15, trained: {runs: "key-room/{}", figure: success_rate, when: At the end}
    LavaCross: {runs: "lava/{}", figure: training_success_rate, when: Over 100k steps}
    LavaCross, trained: {runs: "lava/{}", figure: success_rate, when: At the end}
    WoD-Medium: {runs: "wand/{}", figure: training_success_rate, when: Over 250k steps}
    WoD-Medium, trained: {runs: "wand/{}", figure: success_rate, when: At the end}

paper:
  heading: Method
  file: paper
  runs: "{}"
  seeds: true
  columns:
    The trained agent: {figure: achievements_per_episode}
    Mean over training: {figure: training_achievements_per_episode}
    The paper, at 5M steps: {text: paper}
  rows:
    Oracle: {method: oracle, paper: About 9}
    ELLM: {method: ellm, paper: "6.0"}
    ELLM, not shown its goals: {method: no-goals, paper: "6.0"}
    The control: {method: everything}
    Novelty: {method: novelty, paper: Under 3}
    Uniform: {method: uniform, paper: Under 3}
    RND: {method: rnd-tuned, paper: Under 3}
    APT: {method: apt-tuned, paper: Under 3}
    NovelD: {method: noveld-tuned, paper: Under 3}
    Random play: {method: random}

ablation:
  heading: Method
  file: transfer
  figure: achievements_per_episode
  runs: "{}"
  seeds: true
  columns:
    Achievements per episode: {}
  rows:
    ELLM: {method: ellm}
    ELLM, without the novelty filter: {method: no-filter}
    The control: {method: everything}
    RND: {method: rnd}

transfer:
  heading: Task
  file: transfer
  figure: success_rate
  seeds: true
  columns:
    ELLM, guided: {method: guided-ellm}
    ELLM, fine-tuned: {method: finetuned-ellm}
    The control, guided: {method: guided-everything}
    RND, guided: {method: guided-rnd}
    Scratch: {method: scratch}
  rows:
    Place crafting table: {runs: "{}/place_crafting_table"}
    Attack cow: {runs: "{}/attack_cow"}
    Make wood sword: {runs: "{}/make_wood_sword"}
    Mine stone: {runs: "{}/mine_stone"}
    Deforestation: {runs: "{}/deforestation"}
    Plant row: {runs: "{}/plant_row"}
    Gardening: {runs: "{}/gardening"}
    The game's reward, per episode: {runs: "{}/game_score", figure: game_reward}

quality:
  heading: Goals, %
  file: quality
  figure: value
  columns:
    Suggested: {runs: "suggested/{}"}
    In the paper: {text: suggested}
    Rewarded: {runs: "rewarded/{}"}
    Rewarded in the paper: {text: rewarded}
  rows:
    Good: {method: good, suggested: "64.9", rewarded: "66.5"}
    Context-insensitive: {method: context*, suggested: "13.6", rewarded: "1.1"}
    Against common sense: {method: "*common*", suggested: "16.4", rewarded: "32.4"}
    Impossible: {method: impossible, suggested: "5.0", rewarded: "0.0"}

housework:
  heading: Measure
  file: example-wrap_sb3_ppo
  figure: value
  runs: "{}"
  seeds: true
  columns:
    ELLM: {method: ellm}
    The control: {method: everything}
    Difference: *lead
  rows:
    The housework's score, of 3, after 50k steps: {}

grades:
  heading: Set
  file: grades
  figure: value
  columns:
    Labelled by: {text: by}
    Choices whose best grade is right, %: {runs: "{}/best_is_right", scale: 100}
    AUC: {runs: "{}/auc"}
  rows:
    Housekeep, `Pomaria_2_int`: {method: Housekeep*, by: Its annotators}
    TextWorld Commonsense, train fold: {method: TextWorld*, by: Its authors}
    Situations: {method: Situations, by: A model}
    Situations, held out: {method: "*held out", by: A model}

engine:
  heading: Crafter's engine
  file: bench-engine
  figure: value
  runs: "{}"
  columns:
    Steps per CPU-second: {}
  rows:
    "`fast`": {method: fast}
    The `crafter` package, with numba: {method: crafter}

system:
  heading: Learner
  file: bench-system
  figure: value
  runs: "{}"
  columns:
    Training steps per second: {}
  rows:
    Ours: {method: ellm}
    Stock RLlib DQN, with the same network, batch and replay ratio: {method: rllib}
    Stable-Baselines3's DQN, with a plain network and no goals: {method: sb3_dqn}
    What torch's updates alone would allow: {method: torch}

simulators:
  heading: Actors × envs in each
  file: bench-simulators
  figure: value
  runs: "{} envs"
  columns:
    1 × 1: {method: 1 x 1}
    1 × 16: {method: 1 x 16}
    1 × 64: {method: 1 x 64}
    1 × 128: {method: 1 x 128}
    2 × 64: {method: 2 x 64}
    8 × 16: {method: 8 x 16}
  rows:
    Steps per second: {}

llm:
  heading: The model runs in
  file: bench-llm
  figure: value
  runs: "{}"
  columns:
    Questions per CPU-second: {}
  rows:
    float32: {method: float32}
    bfloat16: {method: bfloat16}
    int8: {method: int8}
    "`llama-server`, with BF16": {method: "*:8080"}
    "`llama-server`, with Q8_0": {method: "*:8081"}
