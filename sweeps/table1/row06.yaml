# @package _global_
row: 6
model:
  encoder: plain
