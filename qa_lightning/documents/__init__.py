"""Answers from files and folders.

The files under the user's paths are listed (`listing`), turned into text (`extraction`, in a
`worker` process), cut into passages (`passages`) and indexed (`index`). A question goes to the
index for a few passages, and with those to a reader (`collection`).
"""
