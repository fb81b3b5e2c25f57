"""A file's bytes to bases and side streams, and back."""
