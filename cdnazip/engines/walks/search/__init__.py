"""How an encoder finds its walks. None of this is part of the format, and it may change at any time."""
