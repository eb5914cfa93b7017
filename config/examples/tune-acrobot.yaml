# For `mlagents-bench tune`.
title: How fast can Acrobot learn?
environment: {gymnasium: Acrobot-v1}
trainer: ../trainers/acrobot.yaml
goal: {reward: -100}
budget: {steps: 400000}
configurations:
  published: {areas: 16}
