"""`qa-lightning compare`: any systems on any test sets.

`arguments` turns the command line into contenders and test sets. A contender's answers come
`from_files`, or `from_readers` through the `cache`, and make a `result` for each test set. `scores`
reduces the results to the records of scores.json, from which `tables` are made; `plots` and the
`explorer` show the answers too. Nothing imports torch until a reader is named.
"""
