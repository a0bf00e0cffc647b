# @package _global_
# Zhong, Yuan and Huang's filter-context DCN, as in row 1 of their Table 1.
model:
  name: fc_dcn
  _target_: qa_lightning.models.dcn.DCN
  encoder: filter_context  # component A; without it, plain or projected
  filter: null             # true or false switches the filter alone
  hidden: 100
  iterations: 4
  pool: 16
  dropout: 0.1
embeddings:
  dim: 200
optim:
  lr: 0.005
trainer:
  max_epochs: 5
