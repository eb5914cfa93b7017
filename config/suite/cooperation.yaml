title: Simple Spread (cooperation)
tags: [development]
environment: {pettingzoo: mpe2.simple_spread_v3}
trainer: ../trainers/defaults.yaml
goal: {reward: -18.7, hold: 3}
budget: {seconds: 150}
seeds: 4
defaults: {areas: 8, step_cost_ms: 8}
configurations:
  defaults:
    trainer: {trainer_type: poca}
  cleanrl:
    trainer:
      trainer_type: poca
      time_horizon: 128
      hyperparameters: {batch_size: 64, buffer_size: 2048, num_epoch: 10, beta: 0.0, epsilon_schedule: constant}
      network_settings: {normalize: true}
  sb3-ppo:
    trainer:
      trainer_type: sb3_ppo
      hyperparameters: {normalize: true}
