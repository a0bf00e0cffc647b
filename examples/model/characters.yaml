# @package _global_
defaults:
  - override /embeddings: none

model:
  name: characters
  _target_: examples.character_reader.CharacterReader
  hidden: 32
optim:
  lr: 0.01
