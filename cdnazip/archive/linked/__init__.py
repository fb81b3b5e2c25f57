"""Version 2 of the container, whose blocks share a past and may be the members of a collection."""
