"""The `bitfinch` command."""
