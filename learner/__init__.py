"""RLlib DQN: the algorithm, the Q-network, the replay and checkpoints."""
