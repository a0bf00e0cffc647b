# Section 4.1 of the MPCM report: more dropout, and weight decay.
defaults:
  - config
  - _self_
  - override model: mpcm

hydra:
  sweeper:
    jobs:
      - model=mpcm
      - model=mpcm model.dropout=0.3,0.5,0.7
      - model=mpcm optim.weight_decay=0.0005
