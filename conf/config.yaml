# Later entries win, and the command line beats them all.
defaults:
  - _self_
  - embeddings: glove_6b
  - loss: cumulative
  - decode: best_span
  - logger: wandb
  - callbacks: null
  - model: fc_dcn
  - table1: null
  - data: squad
  - budget: paper
  - optional budget_for_model: ${budget}_${model}
  - override hydra/sweeper: qa_lightning
  - override hydra/launcher: local
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
name: null       # what tables and W&B call the run
out: null        # the run's folder, or a sweep's; by default under runs/, named after the settings
init_from: null  # a run, checkpoint or exported reader whose weights to start from
teacher: null    # a reader to distil from
teacher_weight: 0.75  # its share of the loss; the labels have the rest
teacher_reads: passage  # or sentence: only the one that holds each labelled answer
trust: false     # lets init_from and teacher import classes from outside the package
row: null        # set by table1=

callbacks: {}  # +callbacks.NAME._target_=CLASS, for any Lightning callback
metrics: {}    # +metrics.NAME._target_=CLASS, for any torchmetrics metric of texts

loss:
  _target_: null  # your own loss
decode:
  _target_: null  # your own decoding rule

embeddings:
  dim: 100
  trainable: false
  trainable_words: null  # tune only this many of the commonest words

data:
  batch_size: 100      # for the whole run, however many devices share it
  crop: null           # train on this many tokens around each answer, in place of whole passages
  crop_until: null     # the share of the run after which passages are whole again
  distractors: 0.0     # the share of questions also asked of a passage that lacks their answer
  casual: 0.0          # the share of questions put in lower case, and that lose their question mark
  unanswerable_share: null  # the share that calibration expects; by default, as in train
  holdout: null        # score on this share of train's documents, in place of dev
  question_type: null  # train on one type alone: what, how, who, when, which, where, why, other

optim:
  name: adam  # adamw or muon
  _target_: null  # or any optimizer class, such as torch.optim.SGD
  lr: 0.002   # the peak
  weight_decay: 0.0
  clip: 10.0
  warmup: 0.02  # share of the run over which the rate rises
  decay: 0.5    # share of the run over which it falls to zero

# +trainer.ARGUMENT= adds any other argument of Lightning's Trainer.
trainer:
  max_epochs: 5
  max_steps: null
  checks_per_epoch: 1  # passes over dev
  precision: auto      # or 32-true, bf16-mixed
  accelerator: auto    # or cpu, gpu
  devices: null        # more than one trains with DDP
  cpu_processes: 1     # `devices` for a run on the CPU outside a sweep
  cuda_graphs: false   # with Triton kernels, on one GPU; not yet run on one
  threads: null
  checkpoint_minutes: 3.0
  log_every_n_steps: 50

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
    subdir: .
  help:
    template: |
      Train a reader:   python -m qa_lightning.run model=mpcm
      Train a grid:     python -m qa_lightning.run -m model.hidden=50,100 optim.lr=0.005,0.01
      No download:      python -m qa_lightning.run data=toy budget=cpu

      The same command again resumes an unfinished run. `--cfg job` prints the config alone.
      For sweeps, reports and answering, see `qa-lightning --help`.

      == Choose from each group (group=choice) ==

      $APP_CONFIG_GROUPS
      == Set any value (key.key=value) ==

      $CONFIG
