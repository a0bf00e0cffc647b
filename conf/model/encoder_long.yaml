# @package _global_
# A deeper pretrained transformer, for longer.
defaults:
  - encoder
  - _self_

model:
  name: encoder_long
  pretrained: sentence-transformers/all-MiniLM-L12-v2
  dropout: 0.1
optim:
  lr: 0.00008
trainer:
  max_epochs: 3
