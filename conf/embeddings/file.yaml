name: file
path: null  # a GloVe or word2vec text file, which sets the width
