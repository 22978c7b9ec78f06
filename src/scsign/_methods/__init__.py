"""One folder a method. None imports another."""
