"""The only code that touches the C kernel. Every buffer is checked here before C sees it."""
