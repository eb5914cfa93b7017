# ML-Agents' PPO at its defaults. Only the length of a run and the interval between summaries are set.
default_settings:
  trainer_type: ppo
  max_steps: 1000000
  summary_freq: 1000
