name: none  # for a model that makes its own inputs
