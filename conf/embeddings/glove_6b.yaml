name: glove_6b
