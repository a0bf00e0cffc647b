# Table 1 and MPCM on the harder synthetic corpus, with no download.
defaults:
  - config
  - _self_
  - override data: toy
  - override budget: cpu

# Few enough steps that no row masters the corpus, and that all finish within three minutes.
data:
  passages: 400
  batch_size: 20

hydra:
  sweeper:
    params:
      data.hard: true
    jobs:
      - table1=glob(*)
      - model=mpcm
