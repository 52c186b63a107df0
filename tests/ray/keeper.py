"""usage: keeper.py IDLE_SECONDS DIRECTORY [VISIBLE...]

The first process of a sandbox: when it leaves, the kernel ends all the others. It hides the
temporary directory, and takes Ray's one usage report on loopback."""

import fcntl
import http.server
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time


class Reports(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        with open(f"{directory}/usage", "ab") as usage:
            usage.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\n")
        self.send_response(200)
        self.end_headers()


def hide_all_but(paths):
    handles = {path: os.open(path, os.O_PATH) for path in paths}
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", tempfile.gettempdir()], check=True)
    for path, handle in handles.items():
        os.makedirs(path, exist_ok=True)
        subprocess.run(["mount", "--no-canonicalize", "--bind", f"/proc/1/fd/{handle}", path], check=True)


def wait_until_unused(lock, idle_s):
    used, abandoned = time.monotonic(), False
    while True:
        abandoned = abandoned or bool(select.select([sys.stdin], [], [], 0)[0])
        time.sleep(0.1)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            used = time.monotonic()
            continue
        if abandoned or time.monotonic() - used > idle_s:
            return
        fcntl.flock(lock, fcntl.LOCK_UN)


assert os.getpid() == 1
directory = sys.argv[2]
parent = os.open(os.path.dirname(directory), os.O_RDONLY)
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
hide_all_but(sys.argv[2:])
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
threading.Thread(target=http.server.HTTPServer(("127.0.0.1", 9999), Reports).serve_forever, daemon=True).start()
print("ready", flush=True)
with open(f"{directory}/lock") as held:
    wait_until_unused(held, float(sys.argv[1]))
    gone = f"{os.path.basename(directory)}.gone"
    subprocess.run(["umount", "-l", directory])
    os.rename(os.path.basename(directory), gone, src_dir_fd=parent, dst_dir_fd=parent)
    for _ in range(20):  # Ray is still writing
        shutil.rmtree(gone, ignore_errors=True, dir_fd=parent)
