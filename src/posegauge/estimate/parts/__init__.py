"""What a part looks like from each direction."""
