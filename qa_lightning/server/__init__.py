"""A page and a JSON API for readers.

A request passes the `guard`, is checked against its `schema` by the `app`, and waits in the queue
of the `service`, which answers many at once. `listening` binds the address and runs uvicorn.
"""
