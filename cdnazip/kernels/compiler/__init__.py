"""The only code that imports numba. It is loaded when a kernel is missing from the cache."""
