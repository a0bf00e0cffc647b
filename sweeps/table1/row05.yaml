# @package _global_
row: 5
model:
  iterations: 1
