# @package _global_
model:
  name: tiny
  _target_: examples.tiny_reader.TinyReader
  hidden: 32
optim:
  lr: 0.01
