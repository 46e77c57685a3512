"""Run the command that `kgc export` prints on the CPU build of vLLM."""

import os
import shlex
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

import httpx

PYTHON = os.environ.get("KGC_TEST_VLLM_PYTHON")
ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
}


class Server(NamedTuple):
    url: str
    process: subprocess.Popen
    log: IO[str]

    def wait_until_up(self):
        deadline = time.monotonic() + 400
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if httpx.get(f"{self.url}/health").is_success:
                    return self
            time.sleep(1)
        self.log.seek(0)
        raise RuntimeError(self.log.read()[-6000:])


@contextmanager
def vllm_server(command):
    _, _, *arguments = shlex.split(command)  # this build's `vllm serve` does not start
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [PYTHON, "-m", "vllm.entrypoints.openai.api_server", "--model", *arguments]
    words += ["--port", str(port), "--enforce-eager"]
    with tempfile.TemporaryFile("a+") as log:
        process = subprocess.Popen(words, env=os.environ | ENVIRONMENT, stdout=log, stderr=log, start_new_session=True)
        try:
            yield Server(f"http://127.0.0.1:{port}", process, log)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
