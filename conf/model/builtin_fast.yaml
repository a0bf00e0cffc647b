# @package _global_
# The recipe of builtin:fast. `make builtin` gives it its teacher, and exports it.
defaults:
  - dcn_fast
  - _self_

model:
  name: builtin_fast
  hidden: 80
  self_attention: true
teacher_reads: sentence
teacher_weight: 0.6
data:
  crop_until: 0.75
  distractors: 0.33
  casual: 0.3
optim:
  lr: 0.005
  decay: 0.7
trainer:
  max_epochs: 5
