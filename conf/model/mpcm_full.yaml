# @package _global_
# Wang, Mi, Hamza and Florian (2016). Add embeddings=glove_840b for their vectors.
defaults:
  - mpcm
  - _self_

model:
  name: mpcm_full
  filter: true
  shared_context: true
  characters: 50
embeddings:
  dim: 300
trainer:
  max_epochs: 10
