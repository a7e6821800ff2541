"""Runs in a guest: takes commands on the second serial port, and answers each with a line of JSON."""

import json
import os
import subprocess
import tty

# As a controlling terminal, it would be denied to every confined program that a command starts.
port = os.open("/dev/ttyS1", os.O_RDWR | os.O_NOCTTY)
with open(port, "rb") as requests, open(os.dup(port), "w", buffering=1) as replies:
    tty.setraw(requests)
    print(json.dumps("ready"), file=replies)
    for line in requests:
        result = subprocess.run(
            json.loads(line), stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        print(json.dumps([result.returncode, result.stdout, result.stderr]), file=replies)
