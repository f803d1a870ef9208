"""One reader a kind of source. Each returns a `Source`."""
