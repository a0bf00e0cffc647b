# @package _global_
# The same reader, wider and trained for longer.
defaults:
  - dcn_fast
  - _self_

model:
  name: dcn_fast_long
  hidden: 96
  self_attention: true
  dropout: 0.2
trainer:
  max_epochs: 6
