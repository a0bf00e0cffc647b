# Ends the run once F1 has not risen for this many passes over dev.
early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: dev/f1
  mode: max
  patience: 3
  min_delta: 0.0
  check_on_train_epoch_end: false
