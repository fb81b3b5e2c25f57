"""The seeded CDNA model: one engine, run by recipes."""
