name: glove_840b
