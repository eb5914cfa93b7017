# Search for faster settings with: mlagents-bench tune config/examples/tune-cartpole.yaml
title: How fast can CartPole learn?
environment: {gymnasium: CartPole-v1}
trainer: ../trainers/classic-control.yaml
goal: {reward: 195}
budget: {steps: 100000}
configurations:
  published: {areas: 4}
