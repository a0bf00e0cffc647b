name: focal
_target_: examples.ideas.FocalLoss
gamma: 2.0
