seed: 0
name: null
out: null
init_from: null
teacher: null
teacher_weight: 0.75
teacher_reads: passage
trust: false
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
  name: squad2
  train: null
  dev: null
  columns: {}
  no_answer: null
  encoding: null
  passages: null
  hard: false
  batch_size: 64
  crop: 48
  crop_until: 0.8
  distractors: 0.0
  casual: 0.0
  unanswerable_share: 0.5
  holdout: null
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
  max_epochs: 4
  max_steps: null
  checks_per_epoch: 1
  precision: auto
  accelerator: auto
  devices: null
  cpu_processes: 2
  cuda_graphs: false
  threads: null
  checkpoint_minutes: 3.0
  log_every_n_steps: 50
callbacks: {}
metrics: {}
logger:
  name: csv
  project: null
  entity: null
  mode: auto
  reveal: []
budget:
  name: paper
