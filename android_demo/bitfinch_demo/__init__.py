"""The phone demo: an activity recogniser that learns from its owner."""
