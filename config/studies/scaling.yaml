title: How many players should I run, and does that follow cores or threads?
environment: {example: sidescroller}
trainer: ../trainers/sidescroller.yaml
scaling: true
# Five buffers: one of warm-up, and at least three whole collect-and-update cycles after it.
budget: {steps: 52000, seconds: 600}
seeds: 6
