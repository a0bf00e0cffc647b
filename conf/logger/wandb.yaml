name: wandb
project: null  # as your W&B settings say, or else qa_lightning
entity: null
mode: auto     # or online, offline; auto follows your W&B settings, and is offline without a login
reveal: []     # settings whose text W&B may see, such as [model.pretrained]
