# @package _global_
row: 9
model:
  hidden: 200
  dropout: 0.3
