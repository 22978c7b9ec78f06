"""What the methods share. Arrays go in, and values come out."""
