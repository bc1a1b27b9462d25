"""Runs three brokers, three etcd members and twelve clients through a seeded schedule of kills,
pauses and partitions, and checks the history. Run it from the top of the build's output."""

import argparse
import base64
import functools
import json
import os
import random
import signal
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from pathlib import Path

import hosts
import programs
from checker import DOUBT_NANOSECONDS, History, check

WORKERS = 12
FOLDER = Path("/run")
eventually = functools.partial(programs.eventually, seconds=90, pause=0.1)


class Program:
    """A process on a host that can be killed and started again. Each life has its own log."""

    def __init__(self, name, host, command, environment=()):
        self.name, self.host, self.command = name, host, command
        self.environment = {**os.environ, "OBJWIRE_TOKEN": "secret", **dict(environment)}
        self.lives = []
        self.start()

    def start(self):
        log = FOLDER / f"{self.name}.{len(self.lives)}"
        with open(log, "a") as out, open(f"{log}.errors", "a") as errors:
            command = [*self.host.prefix, *map(str, self.command)]
            self.process = subprocess.Popen(
                command, stdout=out, stderr=errors, env=self.environment
            )
        self.lives.append((self.process, log))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def output(self):
        return self.lives[-1][1].read_text()


class Cluster:
    def __init__(self, seed, plant):
        names = [f"{role}{n}" for role in ("etcd", "broker", "clients") for n in range(3)]
        self.hosts = [hosts.Host(name, 10 + n) for n, name in enumerate(names)]
        members = ",".join(f"{host.name}=http://{host.address}:2380" for host in self.hosts[:3])
        self.urls = [f"http://{host.address}:2379" for host in self.hosts[:3]]
        self.etcds = [
            Program(host.name, host, [
                "etcd", "--name", host.name, "--data-dir", FOLDER / host.name, "--initial-cluster", members,
                "--listen-client-urls", url, "--advertise-client-urls", url, "--pre-vote",
                "--listen-peer-urls", f"http://{host.address}:2380",
                "--initial-advertise-peer-urls", f"http://{host.address}:2380",
            ])
            for host, url in zip(self.hosts, self.urls, strict=False)
        ]  # fmt: skip
        (FOLDER / "token").write_text("secret")
        config = FOLDER / "objwired.toml"
        config.write_text(
            "insecure = true\ntokens.default = 'token'\nlimits.silence_timeout = '3s'\n"
        )
        self.addresses = [f"tcp://{host.address}:7400" for host in self.hosts[3:6]]
        self.brokers = [
            Program(host.name, host, [
                "broker/objwired", "--config", config, "--listen", address, "--etcd", rotated(self.urls, n),
            ])
            for n, (host, address) in enumerate(zip(self.hosts[3:6], self.addresses, strict=True))
        ]  # fmt: skip
        self.workers = [
            Program(f"worker{n}", self.hosts[6 + n // 4], ["tests/faults/worker", n, WORKERS, seed + n, int(plant)],
                    {"OBJWIRE_BROKER": rotated(self.addresses, n)})
            for n in range(WORKERS)
        ]  # fmt: skip

    def ask(self, broker, *words):
        command = [
            "client/cli/objwire",
            "--insecure",
            "--timeout",
            "3s",
            "--broker",
            broker,
            *words,
        ]
        return subprocess.run(
            command, env=self.workers[0].environment, capture_output=True, text=True
        ).stdout

    def agrees(self):
        """Whether every broker leads each worker's name to that worker."""
        return all(
            self.ask(broker, "call", worker.name, "pid").strip() == str(worker.process.pid)
            for broker in self.addresses
            for worker in self.workers
        )

    def etcd_history(self):
        def post(path, request):
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                self.urls[0] + path, json.dumps(request).encode(), timeout=20
            )

        def encoded(text):
            return base64.b64encode(text.encode()).decode()

        post("/v3/kv/put", {"key": encoded("/objwire/end")})
        watch = {
            "key": encoded("/objwire/"),
            "range_end": encoded("/objwire0"),
            "start_revision": 1,
        }
        for line in post("/v3/watch", {"create_request": watch}):
            for event in json.loads(line)["result"].get("events", []):
                key, value = (
                    base64.b64decode(event["kv"].get(part, "")).decode()
                    for part in ("key", "value")
                )
                if key == "/objwire/end":
                    return
                yield (
                    key.removeprefix("/objwire/"),
                    None if event.get("type") == "DELETE" else value,
                )


def rotated(items, by):
    return ",".join(items[by % len(items) :] + items[: by % len(items)])


def begin_fault(cluster, chance, busy, number):
    """Returns the fault's kind, its victim, and the function that heals it."""
    kind = chance.choice(["kill", "pause", "partition"])
    if kind == "partition":
        side = chance.sample(cluster.hosts, chance.randint(1, 4))
        rest = [host for host in cluster.hosts if host not in side]
        deaf = side + rest if chance.random() < 0.8 else side  # Some are in one direction only.
        for host in deaf:
            host.drop_from(rest if host in side else side, f"fault{number}")
        return kind, None, lambda: [host.heal(f"fault{number}") for host in deaf]
    group = chance.choice([cluster.etcds, cluster.brokers, cluster.brokers, cluster.workers])
    victim = chance.choice(
        [one for one in group if one not in busy] or [w for w in cluster.workers if w not in busy]
    )
    if kind == "kill":
        victim.kill()
        return kind, victim, victim.start
    victim.process.send_signal(signal.SIGSTOP)
    return kind, victim, lambda: victim.process.send_signal(signal.SIGCONT)


def run_schedule(cluster, chance, count, history):
    """A fault begins every step. Most are short; some outlast a lease and the silence timeouts."""
    step, active, kinds = 0.7, [], Counter()
    for tick in range(count + 12):
        if tick < count:
            kind, victim, heal = begin_fault(cluster, chance, [fault[1] for fault in active], tick)
            steps = chance.randint(9, 12) if chance.random() < 0.12 else chance.randint(1, 2)
            active.append((tick + steps, victim, heal, time.monotonic_ns()))
            kinds[kind] += 1
        if active:
            time.sleep(step)
        for fault in [fault for fault in active if fault[0] <= tick + 1]:
            fault[2]()
            active.remove(fault)
            history.faults.append((fault[3], time.monotonic_ns()))
    if count:
        time.sleep(DOUBT_NANOSECONDS / 1e9 + 2)  # So that the checker has a calm stretch to judge.
    return kinds


def wind_down(cluster):
    """Yields what is wrong with the state that the cluster settles in."""

    def holds_nothing():
        for worker in cluster.workers:
            worker.process.send_signal(signal.SIGUSR1)
        return all(worker.output().endswith("holding 0 0\n") for worker in cluster.workers)

    def references(broker):
        return sum(int(row.split("\t")[4]) for row in cluster.ask(broker, "peers").splitlines())

    if not eventually(
        lambda: all("serving" in worker.output() for worker in cluster.workers) and cluster.agrees()
    ):
        yield "the brokers never agreed on every worker's name"
    eventually(holds_nothing, seconds=30)
    for program in cluster.brokers + cluster.workers:
        for process, _ in program.lives:
            if process.poll() not in (None, -signal.SIGKILL):
                yield f"{program.name} ended by itself, with {process.returncode}"
    for worker in cluster.workers:
        worker.kill()
    # Each broker keeps only the root objects of the other two.
    if not eventually(
        lambda: all(
            references(at) == 2 and not cluster.ask(at, "list") for at in cluster.addresses
        ),
        seconds=30,
    ):
        yield "the brokers kept names or references after every client had gone"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=25)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--plant",
        action="store_true",
        help="make clients repeat calls, and expect that to be caught",
    )
    parser.add_argument("--keep", type=Path, help="a folder for the logs")
    options = parser.parse_args()
    if refusal := hosts.enter():
        print(f"{refusal}\n[  SKIPPED ] faults (0 ms)")
        return 0

    cluster, history = Cluster(options.seed, options.plant), History()
    if not eventually(lambda: all("serving" in worker.output() for worker in cluster.workers)):
        sys.exit("the cluster did not start")
    eventually(lambda: sum(worker.output().count("won prize") for worker in cluster.workers) >= 5)
    kinds = run_schedule(cluster, random.Random(options.seed), options.faults, history)
    violations = list(wind_down(cluster))

    for worker in cluster.workers:
        for process, log in worker.lives:
            lines = [line.split() for line in log.read_text().splitlines()]
            history.events[process.pid] = [(int(words[0]), words[1:]) for words in lines]
            if process is not worker.process:
                history.killed.add(process.pid)
    history.etcd = list(cluster.etcd_history())
    violations += check(history)
    if options.keep:
        hosts.shell(f"mkdir -p {options.keep} && cp {FOLDER}/*.[0-9]* {options.keep}")

    outcomes = Counter(words[1] for _, _, words in history.lines("end"))
    print(f"faults: {dict(kinds)}; calls: {dict(outcomes)}; changes in etcd: {len(history.etcd)}")
    print(f"{len(violations)} violations", *violations[:20], sep="\n")
    if options.plant:
        return not any("is not idempotent" in violation for violation in violations)
    return bool(violations) or outcomes["ok"] < 100


if __name__ == "__main__":
    sys.exit(main())
