"""From users' rows to bits, and from their labels to class numbers."""
