# Each report of mlagents-bench writes this file again. To keep changes of your own, remove this line.
default_settings:
  trainer_type: ppo
  threaded: false
  summary_freq: 30000
  max_steps: 84000
  hyperparameters:
    batch_size: 2048
    buffer_size: 20480
    learning_rate: 0.0003
    learning_rate_schedule: linear
    beta: 0.005
    epsilon: 0.2
    lambd: 0.95
    num_epoch: 3
  network_settings:
    normalize: true
    hidden_units: 256
    num_layers: 3
  reward_signals:
    extrinsic:
      gamma: 0.995
      strength: 1.0
  time_horizon: 1000
