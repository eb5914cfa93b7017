# For `mlagents-bench tune`.
title: How fast can Acrobot learn?
environment: {gymnasium: Acrobot-v1}
trainer: ../trainers/classic-control.yaml
goal: {reward: -100}
budget: {steps: 200000}
configurations:
  published: {areas: 4}
