# @package _global_
# Each model's own settings.
budget:
  name: paper
