title: Does the thermostat learn within 100 episodes?
environment:
  gymnasium: thermostat.py:Thermostat
  arguments: {target: 21}
  max_episode_steps: 50
trainer: thermostat-trainer.yaml
budget: {episodes: 100}
require: {reward: 30, episodes: 100}
evaluation: {episodes: 10}
seeds: 1
configurations:
  ppo: {}
