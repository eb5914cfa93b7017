title: What makes RollerBall train faster?
environment: {example: rollerball}
trainer: ../trainers/rollerball.yaml
goal: {reward: 1.0}
budget: {steps: 60000, seconds: 600}
seeds: 6
baseline: player
configurations:
  # The seven published set-ups.
  editor: {mode: editor, graphics: true}
  player: {graphics: true}
  headless: {}
  nine-players: {envs: 9, graphics: true}
  nine-players-headless: {envs: 9}
  editor-nine-areas: {mode: editor, areas: 9, graphics: true}
  nine-players-nine-areas-headless: {envs: 9, areas: 9}
  # The last one mixes two factors. These two have areas alone.
  nine-areas: {areas: 9, graphics: true}
  nine-areas-headless: {areas: 9}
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
