# The defaults on eight actors, with the LLM (through vLLM), the reward model and the learner
# sharing one GPU. Raise actors.count only if the learner waits for its actors.
steps: 5M
llm:
  batch_size: 128
  gpus: 0.7
reward:
  gpus: 0.1
learner:
  gpus: 0.2
  replay_size: 2M
actors:
  count: 8
output:
  log_every: 25k
  checkpoint_seconds: 300
cluster:
  patience_seconds: 900  # time for an autoscaler to replace a GPU node
