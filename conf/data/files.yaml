name: files
train: null
dev: null  # without it, a tenth of the documents is held out
columns:   # the files' own names for these fields
  context: null
  question: null
  answer: null
  id: null
  title: null
  answer_start: null
no_answer: null  # the text that marks an unanswerable question
encoding: null   # if not UTF-8
