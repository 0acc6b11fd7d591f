"""Runs a command whose distcc compiles all go to a server of its own on the loopback address."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading

log, *command = sys.argv[1:]
listener = socket.create_server(("127.0.0.1", 0))


def serve():
    while True:
        connection, _ = listener.accept()
        with connection, open(log, "a") as messages:
            server = ["distccd", "--inetd", "--enable-tcp-insecure", "--log-stderr", "--log-level=info"]
            subprocess.run(
                server,
                stdin=connection,
                stdout=connection,
                stderr=messages,
                env={**os.environ, "TMPDIR": "/tmp"},
                check=False,
            )


threading.Thread(target=serve, daemon=True).start()
# The server gives up root, so the plugin must be where anyone can read it.
with tempfile.TemporaryDirectory(dir="/tmp") as folder:
    os.chmod(folder, 0o755)
    for name in ["irlint", "irlint-launcher", "libirlint.so"]:
        shutil.copy(os.path.join(os.environ["IRLINT_BUILD"], name), folder)
    settings = {"DISTCC_HOSTS": f"127.0.0.1:{listener.getsockname()[1]}", "DISTCC_FALLBACK": "0", "DISTCC_DIR": folder}
    settings["PATH"] = folder + os.pathsep + os.environ["PATH"]
    sys.exit(subprocess.run(command, env={**os.environ, **settings}, check=False).returncode)
