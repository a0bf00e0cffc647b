# @package _global_
model:
  pool: 4
