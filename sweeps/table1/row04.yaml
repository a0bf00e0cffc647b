# @package _global_
defaults:
  - override /loss: weighted

row: 4
