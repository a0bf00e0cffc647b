# @package _global_
defaults:
  - override /embeddings: glove_840b

row: 8
embeddings:
  dim: 300
