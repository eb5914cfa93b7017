title: Does POCA learn simple_spread sooner than PPO?
environment: {pettingzoo: mpe2.simple_spread_v3}
trainer: spread-trainer.yaml
budget: {steps: 60000}
seeds: 1
defaults: {areas: 16}
configurations:
  ppo: {}
  poca: {trainer.trainer_type: poca}
