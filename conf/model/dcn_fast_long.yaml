# @package _global_
# dcn_fast, wider and for longer, with more weight decay to keep the LSTMs' weights small.
defaults:
  - dcn_fast
  - _self_

model:
  name: dcn_fast_long
  hidden: 96
  self_attention: true
  dropout: 0.15
optim:
  weight_decay: 0.12
  decay: 0.8
trainer:
  max_epochs: 6
