"""Runs a command on a terminal and prints what it wrote. A pause makes it a long run on any machine."""

import contextlib
import os
import pty
import signal
import sys
import time
from pathlib import Path

process, terminal = pty.fork()
if process == 0:
    os.execve(sys.argv[1], sys.argv[1:], {**os.environ, "TERM": "xterm"})
while not Path(f"/proc/{process}/task/{process}/children").read_text():
    time.sleep(0.005)
os.kill(process, signal.SIGSTOP)
time.sleep(1.2)
os.kill(process, signal.SIGCONT)
with contextlib.suppress(OSError):
    while output := os.read(terminal, 4096):
        sys.stdout.buffer.write(output)
