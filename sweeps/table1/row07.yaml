# @package _global_
row: 7
model:
  iterations: 10
