"""What turns symbols into few bytes: a closed folder for each engine, and the range coder that they share."""
