# One change at a time, to the filter-context DCN and to MPCM.
defaults:
  - config
  - _self_

hydra:
  sweeper:
    jobs:
      - table1=row01
      - table1=row01 model.filter=false
      - table1=row06
      - table1=row06 model.filter=true
      - table1=row06 model.encoder=projected
      - table1=row01 model.pool=1,4,8
      - model=mpcm
      - model=mpcm model.filter=true
      - model=mpcm model.strategies=[max,mean],[full,mean],[full,max]
      - model=mpcm model.perspectives=1,10,30
      - model=mpcm model.characters=50
      - model=mpcm model.separate_aggregators=true
