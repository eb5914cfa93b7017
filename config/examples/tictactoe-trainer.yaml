default_settings:
  trainer_type: ppo
  hyperparameters: {batch_size: 128, buffer_size: 1024, learning_rate: 0.001, beta: 0.02}
  self_play: {save_steps: 2000, swap_steps: 1000, team_change: 4000}
  summary_freq: 4000
