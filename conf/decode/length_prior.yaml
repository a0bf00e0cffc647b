name: length_prior
max_tokens: null  # for best_span and length_prior; by default 30, or more if train's answers are longer
