name: wandb
project: qa_lightning
entity: null
mode: auto  # online if logged in, else offline
