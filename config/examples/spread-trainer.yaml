default_settings:
  trainer_type: ppo
  hyperparameters: {batch_size: 256, buffer_size: 2400, learning_rate: 0.001}
  network_settings: {hidden_units: 64, normalize: true}
  reward_signals: {extrinsic: {gamma: 0.9}}
  summary_freq: 6000
