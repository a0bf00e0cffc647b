# Scores and keeps an exponential moving average of the weights.
weight_averaging:
  _target_: lightning.pytorch.callbacks.EMAWeightAveraging
  decay: 0.99
