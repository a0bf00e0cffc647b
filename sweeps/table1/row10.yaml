# @package _global_
row: 10
model:
  hidden: 200
  dropout: 0.3
optim:
  lr: 0.01
