# Each report of mlagents-bench writes this file again. To keep changes of your own, remove this line.
behaviors:
  RollerBall:
    trainer_type: ppo
    threaded: false
    summary_freq: 1000
    max_steps: 500000
    hyperparameters:
      batch_size: 25
      buffer_size: 100
      learning_rate: 0.0003
      learning_rate_schedule: linear
      beta: 0.0005
      epsilon: 0.2
      lambd: 0.99
      num_epoch: 3
    network_settings:
      normalize: false
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
    time_horizon: 64
