"""Hosts on one bridge, each a network namespace, inside a namespace that ends with this process."""

import os
import subprocess
import sys

INSIDE = "OBJWIRE_FAULTS_INSIDE"
UNSHARE = [
    "unshare",
    "--map-root-user",
    "--net",
    "--mount",
    "--pid",
    "--kill-child",
    "--mount-proc",
]
PREPARE = "mount -t tmpfs none /run && ip link set lo up && ip link add hub type bridge"
PROBE = "ip netns add probe && ip link add v0 type veth peer name v1 && nft add table inet probe"


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


def enter():
    """Runs this program again in new namespaces, and returns None there.

    If they are refused, it returns the reason for which to skip the test.
    """
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if INSIDE in os.environ:
        shell(f"{PREPARE}; ip address add 10.9.0.1/24 dev hub; ip link set hub up")
        return None
    probe = subprocess.run(
        [*UNSHARE, "sh", "-c", f"{PREPARE} && {PROBE}"], capture_output=True, text=True
    )
    if probe.returncode != 0:
        return f"network namespaces are not allowed here: {probe.stderr.strip()}"
    os.environ[INSIDE] = "1"
    os.execvp(UNSHARE[0], [*UNSHARE, sys.executable, *sys.orig_argv[1:]])


class Host:
    def __init__(self, name, number):
        self.name = name
        self.address = f"10.9.0.{number}"
        self.prefix = ["ip", "netns", "exec", name]
        shell(f"""ip netns add {name}
            ip link add {name} type veth peer name eth0 netns {name}
            ip link set {name} master hub up
            ip -n {name} address add {self.address}/24 dev eth0
            ip -n {name} link set eth0 up
            ip -n {name} link set lo up""")

    def nft(self, rules):
        subprocess.run([*self.prefix, "nft", "-f", "-"], input=rules, text=True, check=True)

    def drop_from(self, others, table):
        """Silently drops what the others send to this host, until `table` is healed."""
        addresses = ", ".join(other.address for other in others)
        self.nft(f"""table ip {table} {{
            chain input {{ type filter hook input priority 0; ip saddr {{ {addresses} }} drop; }}
        }}""")

    def heal(self, table):
        self.nft(f"delete table ip {table}")
