# Each report of mlagents-bench writes this file again. To keep changes of your own, remove this line.
behaviors:
  CartPole-v1:
    trainer_type: ppo
    threaded: false
    summary_freq: 1000
    max_steps: 500000
    hyperparameters:
      batch_size: 64
      buffer_size: 512
      learning_rate: 0.001
      learning_rate_schedule: constant
      beta: 0.001
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 5
    network_settings:
      hidden_units: 64
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
    time_horizon: 128
