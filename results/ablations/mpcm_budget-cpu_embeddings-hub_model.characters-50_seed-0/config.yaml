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
  name: mpcm
  _target_: qa_lightning.models.mpcm.MPCM
  hidden: 100
  perspectives: 50
  strategies:
  - full
  - max
  - mean
  dropout: 0.2
  filter: false
  shared_context: false
  characters: 50
  separate_aggregators: false
embeddings:
  name: hub
  dim: 100
  path: null
  model: distilbert/distilbert-base-uncased
  trainable: false
  trainable_words: null
data:
  name: squad
  train: null
  dev: null
  columns: {}
  no_answer: null
  encoding: null
  passages: null
  hard: false
  batch_size: 32
  crop: null
  crop_until: null
  distractors: 0.0
  casual: 0.0
  unanswerable_share: null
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
  lr: 0.002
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
  cuda_graphs: false
  threads: 1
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
  name: cpu
