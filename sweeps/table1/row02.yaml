# @package _global_
defaults:
  - override /loss: last

row: 2
