# Table 1 and MPCM on the synthetic corpus, with no download.
defaults:
  - config
  - _self_
  - override data: toy
  - override budget: cpu

hydra:
  sweeper:
    jobs:
      - table1=glob(*)
      - model=mpcm
