# @package _global_
# Our own variant, built for F1 per minute.
defaults:
  - override /embeddings: hub

model:
  name: dcn_fast
  _target_: qa_lightning.models.dcn_fast.FastDCN
  hidden: 64
  layers: 2
  self_attention: false
  dropout: 0.1
embeddings:
  dim: 300
data:
  batch_size: 64
  crop: 48
  crop_until: 0.8
optim:
  name: muon
  lr: 0.006
  weight_decay: 0.1
trainer:
  max_epochs: 4
  cpu_processes: 2
