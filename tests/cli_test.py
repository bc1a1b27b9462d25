"""The commands that explore and inspect, as scripts and people use them."""

import json
import os
import pty
import select
import signal
import subprocess
import unittest

from programs import PATIENCE, WithDemo, eventually


class Cli(WithDemo):
    def begin(self, *words):
        """Starts a command that goes on, and returns once it says that it is under way."""
        process = self.start("objwire", *words, stderr=subprocess.PIPE)
        self.assertIn("Ctrl-C", process.stderr.readline())
        return process

    def fails(self, status, text, *words, **options):
        result = self.run_program("objwire", *words, **options)
        self.assertEqual((result.returncode, result.stdout), (status, ""), result.stderr)
        self.assertIn(text, result.stderr)
        return result.stderr

    def test_describe_as_json_and_as_a_schema_that_protoc_takes(self):
        described = json.loads(self.cli("describe", "--json", "demo"))
        self.assertEqual(described["classes"], ["Demo", "Counter", "Object"])
        add = next(one for one in described["methods"] if one["selector"] == "add:to:")
        self.assertEqual(add["arguments"][1], {"name": "b", "type": "int64"})
        self.assertEqual(
            [key["name"] for key in described["properties"] + described["events"]],
            ["level", "counted"],
        )
        self.start("lab_server")
        self.cli("wait", "lab.scope")
        for name in ("lab.scope", "demo"):
            (self.folder / "schema.proto").write_text(self.cli("describe", "--proto", name))
            self.assertEqual(
                self.run_program("protoc", "-o/dev/null", "schema.proto").returncode, 0
            )
        encoded = self.run_program(
            "protoc", "--encode=objwire.schema.AddTo.Arguments", "schema.proto", input="a: 2 b: 3"
        )
        self.assertEqual(encoded.stdout, "\x08\x02\x10\x03")

    def test_arguments_by_name_and_from_a_file_and_near_misses(self):
        self.assertEqual(self.cli("call", "demo", "divide", "b=4", "1"), "0.25\n")
        self.assertEqual(self.cli("call", "demo", "divide", "1", "by=4"), "0.25\n")
        self.assertEqual(self.cli("call", "demo", "echo", "x=1"), '"x=1"\n')
        self.assertEqual(self.cli("call", "--args", "-", "demo", "add", input="[2, 3]"), "5\n")
        (self.folder / "args").write_bytes(b'\xef\xbb\xbf{\r\n"b": 2,\r\n\r\n"a": 1}\r\n')
        self.assertEqual(self.cli("call", "--args", "args", "demo", "divide"), "0.5\n")
        self.fails(2, "line 2, column 3", "call", "--args", "-", "demo", "add", input="[2,\n  ]")
        self.fails(2, "given a twice", "call", "demo", "add", "1", "a=2")
        self.fails(3, "did you mean divide?", "call", "demo", "devide", "1", "2")
        self.fails(3, "did you mean demo?", "get", "deno", "level")

    def test_errors_are_json_on_request(self):
        error = json.loads(self.fails(1, "", "--json", "call", "demo", "fail", "oh"))
        self.assertEqual((error["error"], error["may_have_run"]), ("raised", True))
        self.assertIn("message", json.loads(self.fails(2, "", "--json", "call", "--nonsense")))

    def test_get_set_watch_and_emit(self):
        watch = self.begin("watch", "--count", "2", "demo", "level")
        self.cli("set", "demo", "level", "-1.5")
        self.assertEqual(self.cli("get", "demo", "level"), "-1.5\n")
        self.assertEqual(
            watch.communicate()[0], '{"key":"level","value":0.0}\n{"key":"level","value":-1.5}\n'
        )
        topic = self.begin("watch", "lab.*")
        self.cli("emit", "lab.door", "[1]")
        self.assertEqual(json.loads(topic.stdout.readline()), {"key": "lab.door", "value": [1]})
        topic.send_signal(signal.SIGINT)
        self.assertEqual(topic.wait(), 0)

    def occupy(self, start):
        """Has `start` begin a call to sleep:, and returns once that keeps the demo busy."""
        sleeper = start()

        def is_busy():
            probe = ["objwire", "--timeout", "500ms", "call", "demo", "pid"]
            return "[demo pid]: the deadline passed" in self.run_program(*probe).stderr

        self.assertTrue(eventually(is_busy))
        return sleeper

    def test_ctrl_c_cancels_the_call_and_explain_names_it(self):
        def explained():
            sleeper = self.occupy(
                lambda: self.start(
                    "objwire", "call", "demo", "sleep", "600000", stderr=subprocess.PIPE
                )
            )
            waiting = self.start(
                "objwire", "--json", "call", "--explain", "demo", "count", stderr=subprocess.PIPE
            )
            self.assertTrue(
                eventually(lambda: f"process {waiting.pid}" in self.cli("holders", "demo"))
            )
            sleeper.send_signal(signal.SIGINT)
            self.assertEqual(sleeper.wait(), 130)
            out, errors = waiting.communicate()
            self.assertEqual(out, "0\n")
            return json.loads(errors)["behind"]

        self.assertRegex(eventually(explained), "^sleep: from user:")
        timing = json.loads(
            self.run_program("objwire", "--json", "call", "--explain", "demo", "sleep", "30").stderr
        )
        self.assertGreaterEqual(timing["running_ns"], 30_000_000)
        self.assertEqual(
            timing["total_ns"], timing["network_ns"] + timing["waiting_ns"] + timing["running_ns"]
        )
        self.assertIn("direct", timing["route"])

    def test_top_counts_calls_and_errors(self):
        top = self.start("objwire", "--json", "top", "--interval", "50ms")
        top.stdout.readline()
        self.cli("call", "demo", "divide", "1", "2")
        self.fails(1, "zero", "call", "demo", "divide", "1", "0")
        rows = []
        while sum(row["calls"] for row in rows) < 2:
            rows += json.loads(top.stdout.readline())
        self.assertEqual({(row["name"], row["selector"]) for row in rows}, {("demo", "divide:by:")})
        self.assertEqual(sum(row["errors"] for row in rows), 1)

    def test_trace_shows_results_and_errors(self):
        trace = self.begin("trace", "--count", "2", "demo", "divide")
        self.cli("call", "demo", "divide", "1", "2")
        self.fails(1, "zero", "call", "demo", "divide", "1", "0")
        first, second = map(json.loads, trace.communicate()[0].splitlines())
        self.assertEqual((first["arguments"], first["result"]), ([1, 2], 0.5))
        self.assertEqual(second["error"], "division by zero")
        orphan = self.begin("trace", "demo", "pid")
        self.demo.kill()
        self.assertEqual(orphan.wait(), 4)

    def test_injected_faults_end_when_the_command_is_killed(self):
        failing = self.begin(
            "inject", "--fail", "planted", "--fraction", "0.5", "demo", "increment"
        )
        self.assertEqual(
            [self.run_program("objwire", "call", "demo", "increment").returncode for _ in range(4)],
            [0, 1, 0, 1],
        )
        delaying = self.begin("inject", "--delay", "1h", "demo", "count")
        self.fails(5, "deadline", "--timeout", "300ms", "call", "demo", "count")
        failing.kill()
        delaying.kill()
        self.assertEqual(self.cli("call", "demo", "count"), "2\n")

    def test_inspecting_needs_the_administer_permission(self):
        (self.folder / "policy").write_text(
            "[[allow]]\nwho=['*']\nnames=['**']\nactions=['publish','lookup','call','watch']"
        )
        (self.folder / "config").write_text(
            f"policy = 'policy'\nlisten = ['unix://{self.folder}/strict']"
        )
        self.start("objwired", "--quiet", "--config", "config").stdout.readline()
        broker = ["--broker", f"unix://{self.folder}/strict"]
        self.start("objwire-demo", *broker).stdout.readline()
        for words in (
            ["trace", "demo", "pid"],
            ["inject", "--fail", "x", "demo", "pid"],
            ["top"],
            ["holders", "demo"],
        ):
            self.fails(6, '"administer"', *broker, *words)

    def test_scripts_keep_references_print_progress_and_stop_at_an_error(self):
        script = 'c = demo newCounter  # Mine.\r\n\r\n$c increment\ndemo countTo $_ @print\nv = demo echo {"a": [1, "b c"]}\n$v.a.1\n'
        self.assertEqual(self.cli("shell", input=script), '1\n@print 1\n1\n"b c"\n')
        self.fails(2, "line 2: there is no $c", "shell", input="\n$c increment\ndemo pid")
        self.fails(2, "left open", "shell", input="demo echo [1")

    def test_shell_at_a_terminal_completes_remembers_and_survives_ctrl_c(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        shell = self.start(
            "objwire",
            "shell",
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"TERM": "xterm"},
        )
        os.close(theirs)

        def type_until(keys, text):
            os.write(ours, keys.encode())
            heard = ""
            while text not in heard or not heard.rstrip().endswith("objwire>"):
                self.assertTrue(select.select([ours], [], [], PATIENCE)[0], heard)
                heard += os.read(ours, 4096).decode()

        type_until("", "help")
        type_until("dem\tdiv\t1 4\n", "0.25")
        type_until("\x1b[A\n", "0.25")
        self.occupy(lambda: os.write(ours, b"demo sleep 600000\n"))
        shell.send_signal(signal.SIGINT)
        type_until("", "cancelled")
        self.occupy(lambda: os.write(ours, b"demo sleep 600000\n"))
        shell.terminate()
        self.assertEqual(shell.wait(PATIENCE), 0)
        self.assertIn("divide", (self.folder / "objwire/history").read_text())

    def test_bash_completes_live_names_and_selectors_and_quotes_them(self):
        self.start("objwire-demo", "--name", "de$(touch${IFS}x)").stdout.readline()

        def complete(line):
            script = 'source <(objwire completion bash); COMP_LINE=$1 COMP_POINT=${#1}; _objwire objwire; echo "${COMPREPLY[*]}"'
            return self.run_program("bash", "-c", script, "-", line).stdout.split()

        self.assertEqual(complete("objwire des"), ["describe"])
        self.assertEqual(complete("objwire call de"), [r"de\$\(touch\$\{IFS\}x\)", "demo"])
        self.assertEqual(complete("objwire call --timeout 1s demo add:"), ["to:"])
        self.assertEqual(complete("objwire watch demo "), ["counted", "level"])
        self.assertEqual(complete("objwire call --ex"), ["--explain"])
        self.assertFalse((self.folder / "x").exists())


if __name__ == "__main__":
    unittest.main()
