"""How an encoder finds its text and its walks. No decoder depends on it, so it may always improve."""
