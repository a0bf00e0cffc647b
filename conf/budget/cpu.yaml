# @package _global_
# All the data, once. budget_for_model/ sets the pool size of the models that have one.
budget:
  name: cpu
data:
  batch_size: 32
trainer:
  max_epochs: 1
  checks_per_epoch: 2
