"""Bytes to bases and side streams, and back.

Frozen for released archives: what each stream decodes to, and which bases `lines`, `layout` and `letters`
find in a reference. How an encoder cuts blocks, divides lines among streams and picks codecs is free.
"""
