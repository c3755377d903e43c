"""Runs `python -m MODULE` in a fork of a Python that has made the imports already, which are most of a short run.

Each run is a process of its own, with its own arguments, environment, folder, pipes and exit status.
WEBSED_NO_FORK=1 starts a new Python for each instead.
"""

import atexit
import gc
import os
import pickle
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module

MOST_SECONDS = 120


def read_at_start():
    """The variables that a Python reads as it starts, so that a fork cannot be given other values."""
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LANG", "LC_", "TZ"))}


class ForkServer:
    """Runs one module. It makes the `imports` beforehand, among which `name.*` stands for a whole package."""

    def __init__(self, module, *imports):
        self.module, self.imports = module, imports
        self.variables, self.socket, self.lock = read_at_start(), None, threading.Lock()

    def run(self, arguments, cwd=".", input=b"", **options):
        """As `subprocess.run` with its output captured, to which it leaves whatever a fork cannot do."""
        command = [sys.executable, "-m", self.module, *map(str, arguments)]
        can_fork = sys.platform == "linux" and not os.environ.get("WEBSED_NO_FORK")
        if can_fork and not options and read_at_start() == self.variables and self.lock.acquire(blocking=False):
            try:
                return self._forked(command, os.path.abspath(cwd), input)
            finally:
                self.lock.release()
        return subprocess.run(command, cwd=cwd, input=input, capture_output=True, timeout=MOST_SECONDS, **options)

    def _start(self):
        self.socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, "-P", __file__, str(theirs.fileno()), self.module, *self.imports]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            self.process = subprocess.Popen(command, pass_fds=[theirs.fileno()], **pipes)
        atexit.register(self._stop)
        self._receive()

    def _stop(self):
        self.socket.close()
        self.process.communicate()

    def _receive(self):
        message = self.socket.recv(100)
        assert message, self.process.stderr.read().decode()
        return int(message)

    def _forked(self, command, folder, data):
        if not self.socket:
            self._start()
        (reads, stdin), (stdout, prints), (stderr, complains) = os.pipe(), os.pipe(), os.pipe()
        with open(os.memfd_create("request"), "w+b") as request:  # arguments may be too long for one message
            pickle.dump((command[3:], dict(os.environ), folder), request)
            request.seek(0)
            socket.send_fds(self.socket, [b"run"], [reads, prints, complains, request.fileno()])
        for end in (reads, prints, complains):
            os.close(end)
        pid = self._receive()
        with ThreadPoolExecutor(4) as threads:
            threads.submit(_write, stdin, data)
            results = [threads.submit(self._receive), threads.submit(_read, stdout), threads.submit(_read, stderr)]
            try:
                return subprocess.CompletedProcess(command, *(each.result(MOST_SECONDS) for each in results))
            finally:
                if not results[0].done():
                    os.kill(pid, signal.SIGKILL)


def _write(descriptor, data):
    with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(data)


def _read(descriptor):
    with open(descriptor, "rb") as pipe:
        return pipe.read()


def serve(requests, module, imports):
    """Answers each request with the child's id, and then with its status, until the tests close the socket."""
    for name in imports:
        imported = import_module(name.removesuffix(".*"))
        if name.endswith(".*"):
            for found in pkgutil.walk_packages(imported.__path__, name.removesuffix("*")):
                if not found.name.endswith(".__main__"):
                    import_module(found.name)
    gc.freeze()  # a child's collector would copy every page that it scans
    requests.send(b"0")
    while descriptors := socket.recv_fds(requests, 100, 4)[1]:
        if not (pid := os.fork()):
            requests.close()
            _become(module, *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        requests.send(b"%d" % pid)
        requests.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _become(module, stdin, stdout, stderr, request):
    """Runs the module and ends as Python does, but for taking its modules apart, which costs more than most runs."""
    status = 0
    try:
        for number, descriptor in enumerate((stdin, stdout, stderr)):
            os.dup2(descriptor, number)
            os.close(descriptor)
        sys.argv[1:], environment, folder = pickle.loads(_read(request))
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(folder)
        sys.path.insert(0, folder)
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as stopped:
        status = stopped.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except BaseException:
        traceback.print_exc()
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2], sys.argv[3:])
