# The values that CleanRL's ppo.py publishes for CartPole-v1, where it steps four environments.
default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 128
    buffer_size: 512
    learning_rate: 2.5e-4
    learning_rate_schedule: linear
    beta: 0.01
    beta_schedule: constant
    epsilon: 0.2
    epsilon_schedule: constant
    lambd: 0.95
    num_epoch: 4
  network_settings:
    hidden_units: 64
    num_layers: 2
  reward_signals:
    extrinsic:
      gamma: 0.99
  max_steps: 500000
  time_horizon: 128
  summary_freq: 2000
