"""Loaded by every Python process under test. It strikes at the first listed point that it has not struck yet.

A point is a process's command line and something that it is about to do, as Python's audit events show it.
"""

import errno
import json
import os
import re
import signal
import sys

PLAN = os.environ["SABOTAGE"]
with open(PLAN) as file:  # noqa: PTH123
    POINTS = json.load(file)
os.environ.setdefault("SABOTAGE_VICTIM", str(os.getpid()))
COMMAND = " ".join(sys.orig_argv[1:])
seen = {}


def watch(event, arguments):
    writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if not (writing or event in ("os.rename", "os.remove", "subprocess.Popen")):
        return
    action = f"{COMMAND} | {event} {arguments[1] if event in ('os.rename', 'subprocess.Popen') else arguments[0]}"
    for number, (pattern, nth, how) in enumerate(POINTS):
        if re.search(pattern, action):
            seen[number] = seen.get(number, 0) + 1
            if seen[number] == nth and not os.path.isdir(mark := f"{PLAN}.{number}"):  # noqa: PTH112
                os.mkdir(mark)  # noqa: PTH102
                if how == "full disk":
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                if writing:
                    os.close(os.open(arguments[0], os.O_WRONLY | os.O_CREAT | os.O_TRUNC))
                os.kill(int(os.environ["SABOTAGE_VICTIM"]), signal.SIGKILL)
                signal.pause()


sys.addaudithook(watch)
