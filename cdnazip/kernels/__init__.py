"""The `@kernel` decorator, vectors, and the compiler behind them with its cache."""
