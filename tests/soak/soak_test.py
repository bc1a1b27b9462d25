"""Kills busy clients of one broker and one server, on every route. No reply may be wrong, and after
each round both must come back to the memory, threads and descriptors that they started with."""

import argparse
import contextlib
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from programs import PATIENCE, eventually

WORKER, CLI = "tests/soak/worker", "client/cli/objwire"
# What stays once it has been used: OpenSSL's tables, selector keys, spare calls and thread stacks.
WARM_KIB = 10 * 1024
# An idle thread ends within ten seconds, except for one beside each of two I/O threads.
IDLE_THREAD_SECONDS, SPARE_THREADS = 10, 2


class Usage(NamedTuple):
    kib: int
    threads: int
    descriptors: int
    shared_mappings: int

    @classmethod
    def of(cls, process):
        folder = Path(f"/proc/{process.pid}")
        status = dict(re.findall(r"(\w+):\s+(\d+)", (folder / "status").read_text()))
        return cls(
            int(status["RssAnon"]),
            int(status["Threads"]),
            len(os.listdir(folder / "fd")),
            (folder / "maps").read_text().count("memfd:"),
        )

    def is_back_to(self, start):
        return (
            self.kib <= start.kib + WARM_KIB
            and self.threads <= start.threads + SPARE_THREADS
            and self[2:] == start[2:]
        )


class Soak(contextlib.ExitStack):
    def __init__(self, seed):
        super().__init__()
        self.chance, self.kills, self.steps = random.Random(seed), 0, 0

    def start(self, *command, **options):
        options = {"stdout": subprocess.PIPE, "text": True} | options
        process = self.enter_context(subprocess.Popen(command, **options))
        self.callback(process.kill)
        return process

    def ask(self, *words):
        return subprocess.check_output([CLI, *words], text=True).strip()

    def start_services(self):
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        (folder / "token").write_text("secret")
        (folder / "config").write_text("io_threads = 2")
        ca = self.ask("ca", "create", folder)
        os.environ |= {
            "OBJWIRE_BROKER": f"unix://{folder}/socket",
            "OBJWIRE_TOKEN": "secret",
            "OBJWIRE_CA": ca,
        }
        listen = [os.environ["OBJWIRE_BROKER"], "tcp://127.0.0.1:0", "tls://127.0.0.1:0"]
        self.broker = self.start(
            *["broker/objwired", "--quiet", "--config", folder / "config", "--listen", *listen],
            *["--token-file", folder / "token", "--ca", ca, "--certificate"],
            self.ask("ca", "issue", folder, "broker", "--host", "127.0.0.1"),
        )
        self.addresses = [self.broker.stdout.readline().split()[-1] for _ in listen]
        self.server = self.start(WORKER)
        self.server.stdout.readline()

    def start_client(self, address):
        command = [WORKER, str(self.chance.getrandbits(31))]
        environment = os.environ | {"OBJWIRE_BROKER": address}
        return subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, bufsize=0)

    def kill(self, client):
        client.kill()
        self.steps += sum(map(int, client.communicate()[0].split()))
        self.kills += 1
        if client.returncode != -signal.SIGKILL:
            sys.exit(f"a client ended by itself, with {client.returncode}")

    def run_round(self, seconds):
        addresses = self.addresses * 2
        clients = [self.start_client(address) for address in addresses]
        try:
            for client in clients:
                self.steps += int(client.stdout.readline() or 0)
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                time.sleep(self.chance.expovariate(5))
                victim = self.chance.randrange(len(clients))
                self.kill(clients[victim])
                clients[victim] = self.start_client(addresses[victim])
            while clients:
                self.kill(clients.pop())
        finally:
            for client in clients:
                client.kill()

    def usage(self):
        return [Usage.of(self.broker), Usage.of(self.server)]

    def settles_at(self, start):
        def is_back():
            empty = self.ask("call", "soak", "forget") == "0" and self.ask("list") == "soak"
            return empty and all(map(Usage.is_back_to, self.usage(), start))

        return eventually(is_back, 2 * IDLE_THREAD_SECONDS + PATIENCE, pause=0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2, help="of each round")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with Soak(options.seed) as soak:
        soak.start_services()
        start = soak.usage()
        print("broker and server at the start:", *start, flush=True)
        for _ in range(options.rounds):
            soak.run_round(options.seconds)
            settled = soak.settles_at(start)
            print(f"after {soak.steps} steps and {soak.kills} kills:", *soak.usage(), flush=True)
            if not settled:
                sys.exit("they did not come back to where they started")


if __name__ == "__main__":
    main()
