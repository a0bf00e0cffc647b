# The DCN report's main result: its best three rows, trained for more than ten epochs.
defaults:
  - config
  - _self_

hydra:
  sweeper:
    params:
      table1: row08,row01,row07
      trainer.max_epochs: 12
