"""Numba kernels over plain arrays: the only code that knows what is legal.

Kernels check no bounds and allocate nothing, so their callers validate first and own every buffer.
These modules are internal: they serve solitaire_agents, and may change in any release.
"""
