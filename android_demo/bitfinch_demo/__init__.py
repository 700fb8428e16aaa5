"""The phone demo: an activity recogniser that learns from its owner."""

from pathlib import Path

BASE_MODEL = Path(__file__).with_name("base") / "activities.finch"
