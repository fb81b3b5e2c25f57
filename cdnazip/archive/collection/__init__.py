"""Many files in one archive, with their names, modes and times."""
