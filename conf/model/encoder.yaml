# @package _global_
# A pretrained transformer: the quick recipe.
defaults:
  - override /embeddings: none

model:
  name: encoder
  _target_: qa_lightning.models.encoder.Encoder
  pretrained: cross-encoder/ms-marco-MiniLM-L6-v2  # a hub name or a folder
  dropout: 0.0
  freeze_embeddings: true
data:
  batch_size: 32
optim:
  name: adamw
  lr: 0.00012
  weight_decay: 0.01
  clip: 1.0
  warmup: 0.05
  decay: 0.95
trainer:
  max_epochs: 1
  cpu_processes: 2
