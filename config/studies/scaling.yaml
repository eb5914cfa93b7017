title: How many players should I run, and does that follow cores or threads?
environment: {example: sidescroller}
trainer: ../trainers/sidescroller.yaml
scaling: true
# The rate needs a warm-up and three whole collect-and-update cycles. The published buffer of 10,240 steps would take a
# slow host ten minutes a run, so the cycle is shorter. So is the horizon, or many players would overfill the buffer.
defaults:
  trainer: {hyperparameters: {batch_size: 256, buffer_size: 1024}, time_horizon: 32, summary_freq: 1000}
budget: {seconds: 90}
seeds: 6
