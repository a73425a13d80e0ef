"""Tables of poses, as people save them."""
