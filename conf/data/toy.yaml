# @package _global_
# A synthetic corpus. With random vectors, it needs no download.
defaults:
  - override /embeddings: random

data:
  name: toy
  passages: 1500
  hard: false  # true: more kinds of question, longer passages and distractors, as in the demo
  batch_size: 32
trainer:
  log_every_n_steps: 10
