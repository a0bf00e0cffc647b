# @package _global_
defaults:
  - override /loss: negative_sampling

row: 3
