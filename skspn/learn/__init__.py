"""Learning circuits from encoded rows. Nothing is public."""
