name: hub
model: distilbert/distilbert-base-uncased  # a hub name or a local folder
