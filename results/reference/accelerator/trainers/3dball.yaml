# Each report of mlagents-bench writes this file again. To keep changes of your own, remove this line.
default_settings:
  trainer_type: ppo
  threaded: false
  summary_freq: 12000
  max_steps: 50000
  hyperparameters:
    batch_size: 64
    buffer_size: 12000
    learning_rate: 0.0003
    learning_rate_schedule: linear
    beta: 0.001
    epsilon: 0.2
    lambd: 0.99
    num_epoch: 3
  network_settings:
    normalize: true
    hidden_units: 128
    num_layers: 2
  reward_signals:
    extrinsic:
      gamma: 0.99
      strength: 1.0
  time_horizon: 1000
