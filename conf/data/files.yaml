name: files
train: null
dev: null  # without it, a tenth of the documents is held out
