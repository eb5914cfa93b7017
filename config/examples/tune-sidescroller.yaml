# Search for faster settings with: mlagents-bench tune config/examples/tune-sidescroller.yaml
title: How fast can the side-scroller learn?
environment: {example: sidescroller}
trainer: ../trainers/sidescroller.yaml
goal: {reward: 0.9}
budget: {steps: 200000}
configurations:
  published: {areas: 9}
