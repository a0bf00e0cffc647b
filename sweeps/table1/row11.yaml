# @package _global_
row: 11
model:
  hidden: 200
optim:
  lr: 0.01
