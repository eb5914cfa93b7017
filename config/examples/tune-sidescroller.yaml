# For `mlagents-bench tune`.
title: How fast can the side-scroller learn?
environment: {example: sidescroller}
trainer: ../trainers/sidescroller.yaml
goal: {reward: 0.9}
budget: {steps: 200000}
configurations:
  published: {areas: 9}
