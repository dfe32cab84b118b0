"""A PostgreSQL server of a test's own, which it may restart."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.services import missing_service


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class OwnPostgres:
    def __enter__(self):
        debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = shutil.which("initdb") or (debians and debians[-1])
        if not initdb:
            missing_service("install PostgreSQL's server programs to test its restart")
        self._programs, self._home = Path(initdb).parent, Path(tempfile.mkdtemp())
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self._home, self._user)
        port = free_port()
        self.server = f"postgresql://postgres@127.0.0.1:{port}"
        self._run("initdb", "-U", "postgres", "--auth=trust", "-E", "UTF8", "--no-sync")
        self._run("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -k {self._home} -c fsync=off")
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "-m", "immediate")
        shutil.rmtree(self._home)

    def crash_and_restart(self):
        self._run("pg_ctl", "restart", "-l", "log", "-m", "immediate")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(
            command, cwd=self._home, user=self._user, check=True, stdout=subprocess.DEVNULL
        )
