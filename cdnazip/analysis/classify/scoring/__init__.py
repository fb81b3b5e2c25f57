"""The code length of a query given each class, from a state that scoring never changes."""
