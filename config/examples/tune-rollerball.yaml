# Search for faster settings with: mlagents-bench tune config/examples/tune-rollerball.yaml
title: How fast can the tutorial's RollerBall learn?
environment: {example: rollerball}
trainer: ../trainers/rollerball.yaml
goal: {reward: 1.0}
budget: {steps: 100000}
evaluation: {episodes: 50, max_episode_steps: 200}
configurations:
  headless: {}
