"""Bytes to streams and back, the .cdz container, collections, and the compressor's Python API."""
