"""Builds and runs the programs in peers/, which make objwire-bench's calls through other systems."""

import contextlib
import json
import os
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

SOURCES = Path(__file__).resolve().parent / "peers"
START_SECONDS = 10
ROUDI_POOLS = {128: 10_000, 65 << 10: 16, 1025 << 10: 16, 4097 << 10: 6, 32769 << 10: 5}
ROUDI_CONFIG = "[general]\nversion = 1\n[[segment]]\n" + "".join(
    f"[[segment.mempool]]\nsize = {size}\ncount = {count}\n" for size, count in ROUDI_POOLS.items()
)

Row = dict[str, Any]


def program_of(peer: str) -> str:
    return peer.split("-")[0]


def build(peers: Sequence[str], out: Path) -> None:
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    programs = sorted({program_of(peer) for peer in peers})
    subprocess.run(
        ["make", "-s", jobs, "-f", SOURCES / "Makefile", f"OUT={out}", *programs], check=True
    )


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Run(contextlib.ExitStack):
    """The processes and the folder of one measurement."""

    def __init__(self, prefix: Sequence[str]) -> None:
        super().__init__()
        self.prefix = list(prefix)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        self.log = self.folder / "log"
        self.servers: list[int] = []

    def start(self, *command: object) -> subprocess.Popen[str]:
        with self.log.open("a") as log:
            words = [*self.prefix, *map(str, command)]
            process = self.enter_context(
                subprocess.Popen(
                    words, stdout=subprocess.PIPE, stderr=log, text=True, cwd=self.folder
                )
            )
        self.callback(process.kill)
        self.servers.append(process.pid)
        return process

    def line(self, process: subprocess.Popen[str], seconds: float = START_SECONDS) -> str:
        assert process.stdout is not None
        ready = select.select([process.stdout], [], [], seconds)[0]
        line: str = process.stdout.readline().strip() if ready else ""
        if not line:
            raise RuntimeError(f"no output from {process.args!r}: {self.log.read_text()[-400:]}")
        return line.removeprefix("ready ")

    def await_log(self, text: str, times: int) -> None:
        give_up = time.monotonic() + START_SECONDS
        while self.log.read_text().count(text) < times:
            if time.monotonic() > give_up:
                raise RuntimeError(f"nats-server never logged {text!r}")
            time.sleep(0.01)

    def start_roudi(self) -> None:
        """iceoryx's names in /tmp and /dev/shm are fixed, so this run gets folders of its own."""
        (self.folder / "roudi.toml").write_text(ROUDI_CONFIG)
        mounts = 'mount --bind . /tmp && mount --bind /tmp /dev/shm && exec "$@"'
        self.prefix += ["unshare", "--map-root-user", "--mount", "sh", "-c", mounts, "sh"]
        self.line(
            self.start(
                "iox-roudi", "--log-level", "error", "-m", "off", "--config-file", "roudi.toml"
            )
        )

    def start_nats(self, count: int) -> list[str]:
        """One server, or a cluster of two."""
        ports = [free_port() for _ in range(count)]
        routes = [f"nats://127.0.0.1:{free_port()}" for _ in range(count)]
        for index, port in enumerate(ports):
            options = ["--cluster_name", "bench", "--cluster", routes[index]] if count > 1 else []
            options += ["--routes", routes[0]] if index > 0 else []
            self.start("nats-server", "-a", "127.0.0.1", "-p", port, *options)
            self.await_log("Server is ready", index + 1)
        self.await_log("Route connection created", 2 * (count - 1))
        return [f"nats://127.0.0.1:{port}" for port in ports]


def measure(
    peer: str, workload: str, transport: str, seconds: float, out: Path, prefix: Sequence[str]
) -> Row:
    """`transport` is tcp, unix, shm for iceoryx, or cluster for NATS. `prefix` goes before each command."""
    program = out / f"peer-{program_of(peer)}"
    cores = sorted(os.sched_getaffinity(0))

    def program_on(core: int) -> list[object]:
        """The kernel can leave two ends that never sleep on one core, so each is given its own."""
        return ["taskset", "-c", core, program] if peer.endswith("-spin") else [program]

    clustered = transport == "cluster"
    with Run(prefix) as run:
        brokers = run.start_nats(2 if clustered else 1) if program_of(peer) == "nats" else []
        if program_of(peer) == "iceoryx":
            run.start_roudi()
        common = [peer, "tcp" if clustered else transport]
        address = brokers[0] if brokers else "0" if transport == "tcp" else run.folder / "socket"
        if not workload.startswith("pub"):  # There the client starts the subscribers.
            address = run.line(
                run.start(*program_on(cores[-1]), "server", *common, address, workload, seconds)
            )
        if clustered:
            address = brokers[1]
            time.sleep(0.2)  # The servers do not say when a subscription has crossed.
        client = run.start(
            *program_on(cores[0]), "client", *common, address, workload, seconds, *run.servers
        )
        line = run.line(client, seconds + START_SECONDS)
    return {"peer": peer, **json.loads(line)}


def measure_dispatch(out: Path) -> list[Row]:
    command = ["make", "-s", "-C", str(SOURCES / "dispatch"), f"OUT={out / 'dispatch'}", "run"]
    return json_lines(command)


def json_lines(command: Sequence[str]) -> list[Row]:
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]
