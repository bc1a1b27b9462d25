"""Follows the manual's set-ups for several hosts word for word, in network namespaces."""

import os
import re
import subprocess
import unittest
from pathlib import Path

import hosts
from programs import PATIENCE, PROGRAMS, eventually, samples

NAMES = ["a", "b", "c", "broker"]


class ManualOnHosts(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.hosts = {name: hosts.Host("host-" + name, 10 + n) for n, name in enumerate(NAMES)}
        lines = [f"{host.address} {name}.example\n" for name, host in cls.hosts.items()]
        Path("/run/hosts").write_text("".join(["127.0.0.1 localhost\n", *lines]))
        hosts.shell("mount --bind /run/hosts /etc/hosts && mkdir /run/objwire")
        os.environ["PATH"] = os.pathsep.join([*PROGRAMS, os.environ["PATH"]])

    def setUp(self):
        self.folder = Path("/run") / self.id()
        self.folder.mkdir()

    def start(self, host, script):
        own_run_folder = "mount -t tmpfs none /run/objwire\n"
        command = [*self.hosts[host].prefix, "bash", "-ec", own_run_folder + script]
        with open(self.folder / "log", "a") as log:
            process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

    def output(self, script):
        """None if it fails."""
        result = subprocess.run(["bash", "-ec", script], cwd=self.folder, capture_output=True)
        return result.stdout.decode() if result.returncode == 0 else None

    def await_that(self, condition):
        self.assertTrue(eventually(condition, 3 * PATIENCE, 0.1), (self.folder / "log").read_text())

    def test_a_broker_with_tls(self):
        certificates, broker, client = samples("sh", "docs/security.md")[0].split("\n\n")
        self.assertIsNotNone(self.output(certificates))
        self.start("broker", broker)
        self.await_that(lambda: self.output(client) == "")

    def test_a_cluster_of_three(self):
        certificates, etcd, client = samples("sh", "docs/cluster.md")
        (config,) = samples("toml", "docs/cluster.md")
        self.assertIsNotNone(self.output(certificates))
        own_name = re.compile(r"(?<=--name )a|(?<=urls https://)a|(?<=tls://)a|(?<=pki/)a(?=\.pem)")
        for host in NAMES[:3]:
            self.start(host, own_name.sub(host, etcd))
            (self.folder / f"{host}.toml").write_text(own_name.sub(host, config))
            self.start(host, f"objwired --config {host}.toml")
        self.await_that(lambda: (self.output(client) or "").count("\tup") == 2)
        self.start("c", client + "objwire-demo --broker tls://c.example:7400")
        call = client + "objwire call demo add 2 3"
        self.await_that(lambda: (self.output(call) or "").endswith("\n5\n"))


if __name__ == "__main__":
    if refusal := hosts.enter():
        unittest.skip(refusal)(ManualOnHosts)
    unittest.main()
