"""A folder for each engine, and what engines share. docs/architecture.md says what is frozen."""
