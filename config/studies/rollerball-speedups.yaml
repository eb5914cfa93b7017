title: What makes RollerBall train faster?
environment: {example: rollerball}
trainer: ../trainers/rollerball.yaml
goal: {reward: 1.0}
budget: {steps: 120000, seconds: 1200}
evaluation: {episodes: 50, max_episode_steps: 200}
seeds: auto
max_seeds: 12
baseline: player
configurations:
  # The seven set-ups whose published results are at the end of this file.
  editor: {mode: editor, graphics: true}
  player: {graphics: true}
  headless: {}
  nine-players: {envs: 9, graphics: true}
  nine-players-headless: {envs: 9}
  editor-nine-areas: {mode: editor, areas: 9, graphics: true}
  nine-players-nine-areas-headless: {envs: 9, areas: 9}
  # The set-up above changes both players and areas. These two show the effect of areas alone.
  nine-areas: {areas: 9, graphics: true}
  nine-areas-headless: {areas: 9}
  # The fastest of nine candidates. They were compared on seeds 101000 to 105000, which this study does not use.
  tuned:
    areas: 32
    trainer.hyperparameters: {batch_size: 128, buffer_size: 512, learning_rate: 3.0e-3, lambd: 0.9}
    trainer.network_settings: {normalize: true, hidden_units: 64}
published:
  source: A Japanese blog post that timed one run of each set-up in real Unity, with ML-Agents 0.14.0, on unstated hardware.
  figures:
    editor: {steps: 20000, seconds: 221.2}
    player: {steps: 14000, seconds: 160.5}
    headless: {steps: 18000, seconds: 33.6}
    nine-players: {steps: 19000, seconds: 87.9}
    nine-players-headless: {steps: 25000, seconds: 27.4}
    editor-nine-areas: {steps: 23000, seconds: 72.3}
    nine-players-nine-areas-headless: {steps: 14000, seconds: 25.9}
