title: How many more steps a second does mlagents-fast take?
environment: {example: rollerball}
trainer: ../trainers/rollerball-any.yaml
seeds: 6
ceiling: true
# Five workloads, each trained with mlagents-learn and with mlagents-fast.
# Each max_steps covers a warm-up and at least three whole update cycles.
configurations:
  one-area: &one {trainer.max_steps: 1500}
  one-area-fast: {<<: *one, accelerate: true}

  nine-areas: &nine {areas: 9, trainer.max_steps: 5000}
  nine-areas-fast: {<<: *nine, accelerate: true}

  3dball: &ball # the settings of ML-Agents' 3DBall
    areas: 12
    trainer:
      hyperparameters: {batch_size: 64, buffer_size: 12000, beta: 0.001}
      network_settings: {normalize: true}
      time_horizon: 1000
      summary_freq: 12000
      max_steps: 50000
  3dball-fast: {<<: *ball, accelerate: true}

  walker: &walker # the settings of ML-Agents' Walker, with as many observations and actions
    environment: {gymnasium: ../examples/joints.py:Joints, max_episode_steps: 1000}
    envs: 4
    areas: 10
    trainer:
      hyperparameters: {batch_size: 2048, buffer_size: 20480, beta: 0.005, lambd: 0.95}
      network_settings: {normalize: true, hidden_units: 256, num_layers: 3}
      reward_signals: {extrinsic: {gamma: 0.995}}
      time_horizon: 1000
      summary_freq: 30000
      max_steps: 84000
  walker-fast: {<<: *walker, accelerate: true}

  sac: &sac # ML-Agents' SAC settings for 3DBall
    areas: 12
    trainer:
      trainer_type: sac
      hyperparameters:
        {batch_size: 64, buffer_size: 200000, steps_per_update: 10, init_entcoef: 0.5, learning_rate_schedule: constant}
      network_settings: {normalize: true, hidden_units: 64}
      time_horizon: 1000
      max_steps: 4000
  sac-fast: {<<: *sac, accelerate: true}
