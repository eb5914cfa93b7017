# Each report of mlagents-bench writes this file again. To keep changes of your own, remove this line.
behaviors:
  CartPole-v1:
    hyperparameters:
      batch_size: 128
      buffer_size: 50000
      buffer_init_steps: 1000
      learning_rate: 0.001
      steps_per_update: 2.0
      target_update_period: 50
      epsilon_start: 1.0
      epsilon_end: 0.01
      epsilon_decay_steps: 4000
    network_settings:
      hidden_units: 128
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
    trainer_type: tf_agents_dqn
    max_steps: 500000
    summary_freq: 1000
    threaded: false
