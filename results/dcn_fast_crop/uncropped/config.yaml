seed: 0
out: null
init_from: null
row: null
model:
  name: dcn_fast
  _target_: qa_lightning.models.dcn_fast.FastDCN
  hidden: 64
  layers: 2
  self_attention: false
  dropout: 0.1
embeddings:
  name: hub
  dim: 300
  path: null
  model: distilbert/distilbert-base-uncased
  trainable: false
  trainable_words: null
data:
  name: squad
  train: null
  dev: null
  passages: null
  batch_size: 64
  crop: null
  crop_until: null
  holdout: 0.05
  question_type: null
loss:
  name: cumulative
  negatives: 10
decode:
  name: best_span
  max_tokens: null
optim:
  name: muon
  lr: 0.006
  weight_decay: 0.1
  clip: 10.0
  warmup: 0.02
  decay: 0.5
trainer:
  max_epochs: 2
  max_steps: null
  checks_per_epoch: 1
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
  name: paper
