title: How many players should I run, and does that follow cores or threads?
environment: {example: sidescroller}
trainer: ../trainers/sidescroller.yaml
scaling: true
# Measuring steps per second takes a warm-up and three whole collect-and-update cycles. With the published buffer of
# 10,240 steps, that would be ten minutes a run on a slow host, so this study uses a smaller buffer.
# It also shortens time_horizon, because many players would otherwise overfill that buffer.
defaults:
  trainer: {hyperparameters: {batch_size: 256, buffer_size: 1024}, time_horizon: 32, summary_freq: 1000}
budget: {seconds: 90}
seeds: 6
