seed: 0
out: null
init_from: null
row: 6
model:
  name: fc_dcn
  _target_: qa_lightning.models.dcn.DCN
  encoder: plain
  filter: null
  hidden: 100
  iterations: 4
  pool: 4
  dropout: 0.1
embeddings:
  name: hub
  dim: 200
  path: null
  model: distilbert/distilbert-base-uncased
  trainable: false
  trainable_words: null
data:
  name: squad
  train: null
  dev: null
  passages: null
  batch_size: 32
  holdout: null
  question_type: null
loss:
  name: cumulative
  negatives: 10
decode:
  name: best_span
  max_tokens: null
optim:
  name: adam
  lr: 0.005
  weight_decay: 0.0
  clip: 10.0
  warmup: 0.02
  decay: 0.5
trainer:
  max_epochs: 1
  max_steps: null
  checks_per_epoch: 2
  precision: auto
  accelerator: auto
  devices: null
  cpu_processes: 1
  threads: 1
  checkpoint_minutes: 3.0
  log_every_n_steps: 50
logger:
  name: csv
  project: qa_lightning
  entity: null
  mode: auto
budget:
  name: cpu
