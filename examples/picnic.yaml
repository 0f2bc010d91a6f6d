steps: 20k
serial: true  # one process is plenty
env:
  name: picnic:Picnic
goals:
  strategy: closed
reward:
  penalty: 0.5  # for a deed that the LLM did not suggest
learner:
  learning_starts: 1000
  width: 32
output:
  log_every: 2000
