"""Stands in for the client behind each `termux-*` command: termux_stand_in.py FOLDER COMMAND [ARGUMENT ...]

It follows the behaviour of Termux:API 0.53, faults included. FOLDER/phone.json describes the phone."""

import itertools
import json
import os
import sys
import time
from pathlib import Path

folder, (command, *arguments) = Path(sys.argv[1]), sys.argv[2:]
phone = json.loads((folder / "phone.json").read_text())
streaming = folder / "streaming"  # the app's one stream, which a killed reader leaves running


def option(name):
    return arguments[arguments.index(name) + 1]


def say(value):
    """In two pieces, as a pipe may deliver it."""
    text = (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()
    for piece in (text[: len(text) // 2], text[len(text) // 2 :]):
        os.write(1, piece)
        time.sleep(0.001)


def stream():
    matches = ([name for name in phone["sensors"] if term.lower() in name.lower()] for term in option("-s").split(","))
    names = [min(found, key=len) for found in matches if found]
    if not names or phone.get("refuses"):
        print("No valid sensors were registered!")
        return
    if streaming.exists():
        time.sleep(600)
    streaming.touch()
    started = time.monotonic()
    for count in itertools.count():
        if count == phone.get("stalls_after"):
            time.sleep(600)
        row = phone["motion"][int((time.monotonic() - started) * 15) % len(phone["motion"])]
        row = [int(value) if value % 1 == 0 else value for value in row]
        # The first objects are empty or lack a sensor, and some sensors give more than three values.
        say({name: {"values": row[3:] if "gyro" in name.lower() else [*row[:3], 3]} for name in names[: count // 2]})
        time.sleep(int(option("-d")) / 1000)


with open(folder / "calls", "a") as calls:
    print(json.dumps([os.getpid(), command, *arguments]), file=calls)
if not phone["has_app"] and command not in ("termux-open-url", "termux-wake-lock", "termux-wake-unlock"):
    time.sleep(600)
elif command == "termux-sensor" and arguments == ["-l"]:
    say({"sensors": phone["sensors"]})
elif command == "termux-sensor" and arguments == ["-c"]:
    print("Sensor cleanup successful!" if streaming.exists() else "Sensor cleanup unnecessary")
    streaming.unlink(missing_ok=True)
elif command == "termux-sensor":
    stream()
elif command == "termux-battery-status":
    say(phone["battery"])
elif command == "termux-dialog":
    choices = option("-v").split(",")
    picked = phone.get("picks")
    say({"code": -2, "text": "", "index": 0} if picked is None else {"code": -1, "text": choices[picked], "index": 0})
