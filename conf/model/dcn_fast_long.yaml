# @package _global_
# dcn_fast, wider, for longer, and on whole passages throughout.
defaults:
  - dcn_fast
  - _self_

model:
  name: dcn_fast_long
  hidden: 96
  self_attention: true
  dropout: 0.15
data:
  crop: null
  crop_until: null
optim:
  lr: 0.004
  weight_decay: 0.12
  decay: 0.8
trainer:
  max_epochs: 6
