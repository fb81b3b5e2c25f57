"""Other analyses of genetic text: dictionaries, hidden states and n-grams."""
