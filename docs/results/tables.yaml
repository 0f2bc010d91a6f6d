# What `scripts/write-results` puts in each table. A cell has the keys of its table, row and column.
#   file, figure: a file in this folder, and its column
#   runs: a pattern for its runs, in which {} is the `method`
#   less: a method to subtract, seed by seed
#   seeds: each seed follows the mean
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

discovered:
  heading: Environment
  file: discovered
  seeds: true
  columns:
    Measure: {text: measure}
    ELLM: {method: ellm}
    The control: {method: everything}
    "`shuffled`": {method: shuffled}
    The game's reward: {method: game}
    ELLM less the control: *lead
  rows:
    "`twc`, test fold, 60k steps": *twc
    Housekeep, the mean of episodes 1, 2, 5 and 8: *housekeep
    BabyAI GoToLocal, 150k steps: *babyai
    Crafter, 1M steps: *crafter
    NetHackScore, 300k steps: *nethack

minihack:
  heading: Task
  file: minihack
  figure: training_success_rate
  seeds: true
  columns:
    ELLM: {method: ellm}
    The control: {method: everything}
    "`shuffled`": {method: shuffled}
    ELLM less the control: *lead
  rows:
    KeyRoom-S15, 150k steps: {runs: "key-room/{}"}
    LavaCross-Levitate-Potion-Pickup-Restricted, 100k steps: {runs: "lava/{}"}
    WoD-Medium-Restricted, 250k steps: {runs: "wand/{}"}
    LockedDoor, 100k steps: {runs: "locked-door/{}"}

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
    int8, the default there: {method: int8}
    "`llama-server`, with BF16": {method: "*:8080"}
    "`llama-server`, with Q8_0": {method: "*:8081"}
