title: CartPole without velocities (memory)
tags: [development]
environment: {gymnasium: hidden_velocity.py:cartpole}
trainer: ../trainers/defaults.yaml
goal: {reward: 381, hold: 3}
budget: {seconds: 90}
seeds: 4
defaults: {areas: 8, step_cost_ms: 8}
configurations:
  defaults:
    trainer:
      network_settings: {memory: {sequence_length: 64, memory_size: 128}}
  cleanrl:
    trainer:
      time_horizon: 128
      hyperparameters: {batch_size: 64, buffer_size: 2048, num_epoch: 10, beta: 0.0, epsilon_schedule: constant}
      network_settings: {normalize: true, memory: {sequence_length: 64, memory_size: 128}}
  published:
    trainer:
      max_steps: 100000
      time_horizon: 32
      hyperparameters: {batch_size: 256, buffer_size: 256, num_epoch: 20, lambd: 0.8, learning_rate: 0.001,
                        learning_rate_schedule: linear, epsilon: 0.2, epsilon_schedule: linear, beta: 0.0,
                        beta_schedule: constant}
      network_settings: {normalize: true, hidden_units: 64, num_layers: 1, memory: {sequence_length: 32,
                         memory_size: 128}}
      reward_signals: {extrinsic: {gamma: 0.98}}
  sb3-ppo:
    trainer:
      trainer_type: sb3_ppo
      max_steps: 100000
      hyperparameters: {normalize: true, frame_stack: 2, n_envs: 8, n_steps: 32, batch_size: 256, gae_lambda: 0.8,
                        gamma: 0.98, n_epochs: 20, ent_coef: 0.0, learning_rate: lin_0.001, clip_range: lin_0.2,
                        policy_kwargs: {ortho_init: false, activation_fn: ReLU, net_arch: {pi: [64], vf: [64]}}}
