default_settings:
  trainer_type: ppo
  hyperparameters: {batch_size: 50, buffer_size: 200, learning_rate: 3.0e-3}
  network_settings: {hidden_units: 32, num_layers: 1}
  reward_signals: {extrinsic: {gamma: 0.9}}
  summary_freq: 500
