# The values that RL Baselines3 Zoo publishes for PPO in Acrobot-v1, where it steps 16 environments, with
# Stable-Baselines3's defaults for the rest. ML-Agents normalizes the observations, but not the rewards.
default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 64
    buffer_size: 4096
    learning_rate: 3.0e-4
    learning_rate_schedule: constant
    beta: 0
    beta_schedule: constant
    epsilon: 0.2
    epsilon_schedule: constant
    lambd: 0.94
    num_epoch: 4
  network_settings:
    normalize: true
    hidden_units: 64
    num_layers: 2
  reward_signals:
    extrinsic:
      gamma: 0.99
  max_steps: 1000000
  time_horizon: 256
  summary_freq: 2000
