# The filter-context DCN report's Table 1.
defaults:
  - config
  - _self_

hydra:
  sweeper:
    params:
      table1: glob(*)
