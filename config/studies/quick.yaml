title: Do nine areas train RollerBall faster than one?
environment: {example: rollerball}
trainer: ../trainers/rollerball.yaml
budget: {steps: 2000, seconds: 60}
seeds: 6
configurations:
  one-area: {}
  nine-areas: {areas: 9}
