title: Does ML-Agents PPO or TF-Agents DQN learn CartPole sooner?
environment: {gymnasium: CartPole-v1}
trainer: ../trainers/cartpole.yaml
goal: {reward: 195}
budget: {steps: 50000, seconds: 300}
evaluation: {episodes: 20}
seeds: auto
max_seeds: 12
defaults: {areas: 8}
configurations:
  mlagents-ppo: {}
  tf-agents-dqn:
    heatup_steps: 1000
    trainer:
      trainer_type: tf_agents_dqn
      network_settings: {hidden_units: 128}
      hyperparameters:
        batch_size: 128
        buffer_size: 50000
        steps_per_update: 2
        target_update_period: 50
        epsilon_start: 1.0
        epsilon_end: 0.01
        epsilon_decay_steps: 4000
