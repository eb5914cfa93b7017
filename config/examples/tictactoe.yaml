title: Does self-play learn tic-tac-toe?
environment: {pettingzoo: pettingzoo.classic.tictactoe_v3}
trainer: tictactoe-trainer.yaml
budget: {steps: 40000}
evaluation: {episodes: 400}  # against a random player, half of them with the first move
seeds: 1
configurations:
  self-play: {areas: 32, accelerate: true}
