"""Images in a fixed, tiny number of bytes."""
