"""Compiling kernels, and caching their machine code."""
