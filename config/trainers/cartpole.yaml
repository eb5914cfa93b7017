behaviors:
  CartPole-v1:
    trainer_type: ppo
    hyperparameters:
      batch_size: 64
      buffer_size: 512
      learning_rate: 1.0e-3
      learning_rate_schedule: constant
      beta: 1.0e-3
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 5
    network_settings:
      hidden_units: 64
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
    max_steps: 500000
    time_horizon: 128
    summary_freq: 1000
