title: MountainCar (curiosity)
tags: [held-out]
environment: {gymnasium: MountainCar-v0}
trainer: ../trainers/defaults.yaml
goal: {reward: -133, hold: 3}
budget: {seconds: 120}
seeds: 4
defaults: {areas: 8, step_cost_ms: 8}
configurations:
  defaults:
    trainer:
      reward_signals: {extrinsic: {gamma: 0.99}, curiosity: {strength: 0.02, gamma: 0.99, learning_rate: 0.0003,
                       network_settings: {hidden_units: 256}}}
  cleanrl:
    trainer:
      time_horizon: 128
      hyperparameters: {batch_size: 64, buffer_size: 2048, num_epoch: 10, beta: 0.0, epsilon_schedule: constant}
      network_settings: {normalize: true}
      reward_signals: {extrinsic: {gamma: 0.99}, curiosity: {strength: 0.02, gamma: 0.99, learning_rate: 0.0003,
                       network_settings: {hidden_units: 256}}}
  published:
    trainer:
      time_horizon: 16
      hyperparameters: {batch_size: 64, buffer_size: 256, num_epoch: 4, lambd: 0.98, learning_rate: 0.0003,
                        learning_rate_schedule: constant, epsilon: 0.2, epsilon_schedule: constant, beta: 0.0,
                        beta_schedule: constant}
      network_settings: {normalize: true, hidden_units: 64, num_layers: 2}
      reward_signals: {extrinsic: {gamma: 0.99}, curiosity: {strength: 0.02, gamma: 0.99, learning_rate: 0.0003,
                       network_settings: {hidden_units: 256}}}
  sb3-ppo:
    trainer:
      trainer_type: sb3_ppo
      hyperparameters: {normalize: true, n_envs: 16, n_steps: 16, gae_lambda: 0.98, gamma: 0.99, n_epochs: 4,
                        ent_coef: 0.0}
  sb3-off-policy:
    trainer:
      trainer_type: sb3_dqn
      max_steps: 120000
      hyperparameters: {learning_rate: 0.004, batch_size: 128, buffer_size: 10000, learning_starts: 1000, gamma: 0.98,
                        target_update_interval: 600, train_freq: 16, gradient_steps: 8, exploration_fraction: 0.2,
                        exploration_final_eps: 0.07, policy_kwargs: {net_arch: [256, 256]}}
