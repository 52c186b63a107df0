"""Real repositories, a small CMake project in IREE's place, and a web server that misbehaves."""

import contextlib
import http.server
import io
import re
import socket
import tarfile
import threading

from harness import STANDINS

IREE = "third_party/iree_bar"
IDENTITY = {f"GIT_{who}_{what}": value for who in ("AUTHOR", "COMMITTER") for what, value in (("NAME", "Zoë Ångström"), ("EMAIL", "z@example.org"))}

# `link.sh` is the compiler's link step. With the file `gate` in the root, it stops half way until `go` appears.
PROJECT = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(small C)
option(IREE_ENABLE_RUNTIME_TRACING "" OFF)
add_executable(hello hello.c)
install(TARGETS hello)
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT tools/iree-compile DEPENDS hello link.sh VERBATIM
    COMMAND sh ${CMAKE_SOURCE_DIR}/link.sh ${CMAKE_SOURCE_DIR} tools/iree-compile)
  add_custom_target(compiler ALL DEPENDS tools/iree-compile)
  install(PROGRAMS ${CMAKE_BINARY_DIR}/tools/iree-compile TYPE BIN)
endif()
add_custom_target(llvm-mca)
add_custom_target(llvm-objdump)
file(WRITE ${CMAKE_BINARY_DIR}/runtime/plugins/merlin-samples/chipyard "$ENV{CHIPYARD_ROOT}")
""",
    "hello.c": '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n',
    "link.sh": """cd "$(dirname "$2")" && printf '#!/bin/sh\\necho half >"$3"\\n' >iree-compile && chmod +x iree-compile
root=$1/../..
if [ -e "$root/gate" ]; then
    trap '' TERM INT
    touch "$root/linking"
    until [ -e "$root/go" ]; do sleep 0.02; done
fi
cat "$1/compiler.sh" >iree-compile
""",
    "compiler.sh": (STANDINS / "iree-compile").read_text(),
    "build_tools/cmake/riscv.toolchain.cmake": """set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR riscv64)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES RISCV_TOOLCHAIN_ROOT)
set(CMAKE_C_COMPILER ${RISCV_TOOLCHAIN_ROOT}/bin/riscv64-linux-gnu-gcc)
""",
}


def git(space, *words, at=IREE, **options):
    """Its output, stripped."""
    return space.execute(["git", "-c", "protocol.file.allow=always", "-C", space.root / at, *words], env=IDENTITY, **options).stdout.strip()


def commit(space, message, files=None, at=IREE):
    """Makes the repository if need be, and gives the commit."""
    for name, content in ({f"{message}.txt": message} if files is None else files).items():
        space.put(f"{at}/{name}", content)
    if not (space.root / at / ".git").exists():
        git(space, "init", "-b", "main", at=at)
    git(space, "add", "-A", at=at)
    git(space, "commit", "--allow-empty", "-m", message, at=at)
    return git(space, "rev-parse", "HEAD", at=at)


def tarball(*members):
    """Of (name, content), or (name, tar type, link target)."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, *rest in members:
            member = tarfile.TarInfo(name)
            member.mode = 0o755
            if len(rest) == 2:
                member.type, member.linkname = rest
            else:
                member.size = len(rest[0])
            archive.addfile(member, io.BytesIO(rest[0]) if member.isfile() else None)
    return packed.getvalue()


class Releases(http.server.ThreadingHTTPServer):
    """Redirects as GitHub does, and is also a proxy for itself. `script` says what happens to each download in turn."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.body, self.version, self.script = b"", '"1"', []
        self.asked, self.ranges = [], []
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def head(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def do_GET(self):
        server, body = self.server, self.server.body
        if not self.path.endswith("/object"):
            server.asked.append(self.path)
            server.login = self.headers.get("Authorization")
            return self.head(302, Location="/object", Content_Length=0)
        act = server.script.pop(0) if server.script else "whole"
        if isinstance(act, int):
            return self.head(act, Content_Length=0)
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(wanted[1]) if wanted and self.headers.get("If-Range") == server.version else 0
        server.ranges.append(start)
        if start >= len(body):
            return self.head(416, Content_Length=0)
        span = f"bytes {start}-{len(body) - 1}/{len(body)}" if start else None
        self.head(206 if start else 200, ETag=server.version, Content_Range=span, Content_Length=None if act == "unsized cut" else len(body) - start)
        with contextlib.suppress(OSError):
            self.wfile.write(body[start:] if act == "whole" else body[start : (start + len(body)) // 2])
            if act == "stall":
                server.released.wait()
            self.connection.shutdown(socket.SHUT_RDWR)
