# @package _global_
# Mao and Liu's multi-perspective context matching.
model:
  name: mpcm
  _target_: qa_lightning.models.mpcm.MPCM
  hidden: 100
  perspectives: 50
  strategies: [full, max, mean]
  dropout: 0.2
  filter: false
  shared_context: false
  characters: 0  # the character LSTM's size
  separate_aggregators: false
embeddings:
  dim: 100
optim:
  lr: 0.002
trainer:
  max_epochs: 4
