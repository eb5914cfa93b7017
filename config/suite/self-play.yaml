title: Connect Four (self-play)
tags: [development]
environment: {pettingzoo: pettingzoo.classic.connect_four_v3}
trainer: ../trainers/defaults.yaml
budget: {seconds: 90}
evaluation: {episodes: 200, opponent: random}
seeds: 4
defaults: {areas: 8, step_cost_ms: 8}
configurations:
  defaults:
    trainer:
      self_play: {initial_elo: 1200}
  cleanrl:
    trainer:
      self_play: {initial_elo: 1200}
      time_horizon: 128
      hyperparameters: {batch_size: 64, buffer_size: 2048, num_epoch: 10, beta: 0.0, epsilon_schedule: constant}
      network_settings: {normalize: true}
