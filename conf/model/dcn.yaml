# @package _global_
# Xiong, Zhong and Socher (2016).
defaults:
  - override /embeddings: glove_840b

model:
  name: dcn
  _target_: qa_lightning.models.dcn.DCN
  original: true
  encoder: plain
  filter: null
  hidden: 200
  iterations: 4
  pool: 16
  dropout: 0.3
embeddings:
  dim: 300
optim:
  lr: 0.002
trainer:
  max_epochs: 10
