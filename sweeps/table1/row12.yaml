# @package _global_
row: 12
model:
  hidden: 200
  dropout: 0.5
