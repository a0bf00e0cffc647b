# The MPCM report's decoding table, which one run gives whole, and its length prior.
defaults:
  - config
  - _self_
  - override model: mpcm

hydra:
  sweeper:
    jobs:
      - model=mpcm
      - model=mpcm decode=length_prior
