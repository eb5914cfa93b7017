# Each report of mlagents-bench writes this file again. To keep changes of your own, remove this line.
default_settings:
  trainer_type: sac
  threaded: false
  summary_freq: 1000
  max_steps: 4000
  hyperparameters:
    batch_size: 64
    buffer_size: 200000
    learning_rate: 0.0003
    learning_rate_schedule: constant
    steps_per_update: 10.0
    init_entcoef: 0.5
  network_settings:
    normalize: true
    hidden_units: 64
    num_layers: 2
  reward_signals:
    extrinsic:
      gamma: 0.99
      strength: 1.0
  time_horizon: 1000
