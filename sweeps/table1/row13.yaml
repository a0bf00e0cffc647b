# @package _global_
row: 13
embeddings:
  dim: 50
model:
  hidden: 50
  dropout: 0.0
