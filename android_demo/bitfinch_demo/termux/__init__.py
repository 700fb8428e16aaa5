"""What Termux and its Termux:API app offer."""
