"""Plain modules, batch first.

Shapes: B rows, N passage tokens, M question tokens, d the word width, l the hidden size,
P the maxout pool, K perspectives, H decoder iterations.

A mask is true at real tokens. Outputs at padding are finite but meaningless, and never reach a
real token's output.
"""
