"""Types from the shell and Python, generated stubs, `objwire check`, and the examples of real classes."""

import datetime
import enum
import json
import os
import subprocess
import unittest
from pathlib import Path

import objwire
from programs import WithManual

STAGE = Path("tests/stage").absolute()
RELEASED = Path("tests/released/description.json").absolute()
EXAMPLES = Path("examples").absolute()

CALLER = """
#include "stage.h"
#include <iostream>
int main(int, char** argv) {
  auto node = objwire::Node::Connect();
  const auto stage = node.Lookup<lab::StageApi>(argv[1]);
  stage.Grant(lab::Access::kRead | lab::Access::kWrite);
  std::cout << *stage.Move({250, lab::Mode::kHome}).Find("mode") << ' ' << stage.GoXY(5, 3) << ' '
            << std::get<1>(stage.Scan(1)) << ' ' << stage.Run(lab::Tree{}).index();
}
"""

TYPED_CALLER = """
import datetime
import objwire
from stage import Stage
stage: Stage = objwire.connect()["old"]
stage.move({"speed": 1})
stage.scan(1, settle=datetime.timedelta(seconds=1))
label: str | None = stage.tree(tree={"children": []})["label"]
async def main() -> int:
    return await stage.goX.aio(1, y=2) + stage.level
stage.goX("1", 2)
stage.move({"mode": "kFire"})
stage.hom()
"""


class WithStage(WithManual):
    def setUp(self):
        super().setUp()
        self.start(STAGE).stdout.readline()

    def save(self, name):
        path = self.folder / f"{name}.json"
        path.write_text(self.cli("--json", "describe", name))
        return str(path)

    def refused(self, *words):
        result = self.run_program("objwire", *words)
        self.assertEqual(result.returncode, 2, result.stderr)
        return result.stdout + result.stderr


class Values(WithStage):
    def call(self, *words):
        return json.loads(self.cli("call", "old", *words))

    def test_the_shell_reads_durations_and_times(self):
        for word, nanoseconds in [
            ("20ms", 20e6),
            ("1h30m", 5400e9),
            ("-0.1s", -1e8),
            ("PT1M1.5S", 61.5e9),
            ("3000000", 3e6),
        ]:
            self.assertEqual(self.call("wait", word), nanoseconds)
        for word in ["1970-01-02T00:00:00.5Z", "1970-01-02T01:00:00.5+01:00"]:
            self.assertEqual(self.call("at", word), 86_400_500_000_000)
        self.assertEqual(self.call("expose", "250ps"), 0.25)
        self.assertEqual(self.cli("call", "demo", "echo", '{"$duration": "2us"}'), "2000\n")
        for word in ["2027-01-09T12:00:00", "2027-02-30T00:00:00Z", "9999-01-01T00:00:00Z"]:
            self.assertIn("with its zone", self.refused("call", "old", "at", word))
        for word in ["20 apples", "P1M", "1e30s", "ms", "nans"]:
            self.assertIn("no duration", self.refused("call", "old", "wait", word))
        self.assertIn("whole number", self.refused("call", "old", "wait", "1500us"))

    def test_the_shell_gives_variants_flags_and_defaults(self):
        self.assertEqual(self.call("run", "text"), "text")
        self.assertIsNone(self.call("run", "null"))
        self.assertEqual(
            self.call("run", '{"label": "a"}'), {"Tree": {"children": [], "label": "a"}}
        )
        self.assertEqual(self.call("grant", "kWrite|kRead"), "kRead|kWrite")
        self.assertEqual(self.call("gain", "[0.1, 2]"), [0.1, 2])
        self.assertEqual(self.call("scan", "1"), [1, 0.5, 20e6])
        self.assertEqual(self.call("scan", "1", "settle=1s"), [1, 0.5, 1e9])
        self.assertIn("takes 1 to 3 arguments", self.refused("call", "old", "scan"))
        self.assertIn("step: double = 0.5, settle: duration = 20ms", self.cli("describe", "old"))

    def test_python_has_its_own_types_for_them(self):
        access = enum.Flag("Access", ["kRead", "kWrite"])
        moment = datetime.datetime(2027, 1, 9, tzinfo=datetime.UTC)
        second = datetime.timedelta(seconds=1)
        with objwire.connect() as node:
            stage = node["old"]
            self.assertEqual(stage.grant(access.kRead | access.kWrite), "kRead|kWrite")
            self.assertEqual(stage.grant(access(0)), "")
            self.assertEqual(stage.gain(1.5 - 2j), 1.5 - 2j)
            self.assertEqual(stage.at(moment), moment)
            self.assertEqual(stage.scan(1, settle=second), [1, 0.5, second])
            self.assertRaisesRegex(objwire.BadArguments, "unit", stage.wait, 2)
            self.assertRaisesRegex(objwire.BadArguments, "unit", node["demo"].sleep, second)

    def test_an_int_enum_goes_by_its_name_where_the_type_has_names(self):
        mode = enum.IntEnum("Mode", {"kIdle": 0, "kHome": 1})
        access = enum.IntFlag("Access", ["kWrite", "kRead"])
        with objwire.connect() as node:
            self.assertEqual(node["new"].move({"mode": mode.kIdle})["mode"], "kRest")
            self.assertEqual(node["new"].grant(access.kWrite), "kWrite")
            self.assertEqual(node["demo"].add(mode.kHome, 1), 2)

    def test_what_python_cannot_show_of_a_time_is_still_sent_back(self):
        class Mirror:
            def reflect(self, value):
                return value

        with objwire.connect() as node, node.publish("mirror", Mirror()):
            for kind, count in [("$duration", -1), ("$duration", 0.25), ("$time", 1001)]:
                self.assertEqual(
                    self.cli("call", "mirror", "reflect", json.dumps({kind: count})), f"{count}\n"
                )

    def test_a_declared_exception_has_its_fields(self):
        report = json.loads(self.run_program("objwire", "--json", "call", "old", "jam").stderr)
        self.assertEqual(
            (report["exception"], report["fields"]), ("Jam", {"axis": "z", "position": 1.5})
        )
        with objwire.connect() as node, self.assertRaises(objwire.Raised) as caught:
            node["old"].jam()
        self.assertEqual(
            (caught.exception.exception, caught.exception.fields), ("Jam", report["fields"])
        )

    def test_python_method_named_like_a_hook_is_callable_or_refused(self):
        with objwire.connect() as node:
            for name in ["load", "initialize", "alloc"]:
                with node.publish(name, type("Store", (), {name: lambda self: 1})()):
                    self.assertEqual(self.cli("call", name, name), "1\n")
            for name in ["init", "dealloc"]:
                with self.assertRaisesRegex(objwire.Misuse, "another selector"):
                    node.publish(name, type("Store", (), {name: lambda self: 1})())


class Check(WithStage):
    def test_a_compatible_version_passes(self):
        for name in ["old", "new", "broken", "demo"]:
            self.assertEqual(self.cli("check", self.save(name), name), "")
        self.assertEqual(self.cli("check", self.save("old"), "new"), "")
        self.assertEqual(self.cli("check", self.save("old"), self.save("new")), "")

    def test_every_breaking_change_is_listed(self):
        for after in ["broken", self.save("broken")]:
            reasons = self.refused("check", self.save("old"), after)
            for part in [
                "move:: argument 1: Move has no field speed, and is not given its laser_watts",
                "argument 1, x, has become argument 2",
                "not every int32 fits int8",
                "home: no such selector",
                "has no kFire",
                "level: it has become read-only",
                "the event moved: it is not exported",
            ]:
                self.assertIn(part, reasons)
        self.assertIn("goX:y:z:: no such selector", self.refused("check", self.save("new"), "old"))

    def test_a_file_of_the_first_release_is_read(self):
        self.assertEqual(self.cli("check", str(RELEASED), "new"), "")
        self.assertIn("laser_watts", self.refused("check", str(RELEASED), "broken"))
        self.assertIn("struct Tree", self.cli("stubs", "--cpp", str(RELEASED)))

    def test_a_damaged_file_is_refused_with_the_place(self):
        text = Path(self.save("old")).read_text()
        for damaged, part in [
            (text[:100], "line 1"),
            ("[]", "--json describe"),
            (text.replace("list<Tree>", "list<Tree"), "of fields"),
            (text.replace('"selector"', '"name"'), '"selector" is missing'),
            (text.replace("int32", "list<" * 100_000 + "int32" + ">" * 100_000, 1), "is no type"),
        ]:
            (self.folder / "damaged.json").write_text(damaged)
            self.assertIn(part, self.refused("check", "damaged.json", "old"))


class Stubs(WithStage):
    def compile(self, source, *options):
        (self.folder / "main.cc").write_text(source)
        self.assertEqual(
            self.type_in(
                f"c++ -std=c++20 -Wall -Wextra main.cc $(pkg-config --cflags --libs objwire) {' '.join(options)}"
            ),
            "",
        )

    def mypy(self, source):
        (self.folder / "main.py").write_text(source)
        path = str(Path(objwire.__file__).parent.parent)
        result = self.run_program(
            "mypy",
            "--strict",
            "--follow-imports=silent",
            "main.py",
            "stage.pyi",
            env=os.environ | {"MYPYPATH": path},
            timeout=200,
        )
        return [
            line.split(":")[:2]
            for line in (result.stdout + result.stderr).splitlines()
            if ": error: " in line
        ]

    def test_the_header_calls_every_version_that_fits(self):
        self.install()
        header = self.cli("stubs", "--cpp", "--namespace", "lab", "old")
        self.assertEqual(header, self.cli("stubs", "--cpp", "--namespace", "lab", self.save("old")))
        (self.folder / "stage.h").write_text(header)
        self.compile(CALLER)
        for name in ["old", "new"]:
            self.assertEqual(self.run_program("./a.out", name).stdout, '"kHome" 2 0.5 3')
        self.assertIn("laser_watts", self.run_program("./a.out", "broken").stderr)

    def test_mypy_finds_the_mistakes_and_nothing_else(self):
        (self.folder / "stage.pyi").write_text(self.cli("stubs", "--python", "old"))
        self.assertEqual(
            self.mypy(TYPED_CALLER), [["main.py", line] for line in ["11", "12", "13"]]
        )

    def test_names_and_docs_stay_text(self):
        self.install()
        evil = "*/ \"\"\" ''' \\\n#error\nimport nothing\r@\x1b \\"
        names = [evil, "class", "int", "list", "ref", "9", "", "é", "a-b", "a_b", "Stage"]
        saved = {
            "classes": ["Stage"],
            "doc": evil,
            "methods": [
                {
                    "selector": name,
                    "arguments": [{"name": name, "type": "E"}],
                    "result": "list<int32>",
                    "doc": evil,
                }
                for name in names
            ],
            "properties": [{"name": evil, "type": "int32", "doc": evil}],
            "events": [{"name": evil, "type": "class", "doc": evil}],
            "types": [
                {
                    "name": "E",
                    "enumerators": [{"name": name, "number": n} for n, name in enumerate(names)],
                },
                {"name": "class", "fields": [{"name": name, "type": "E"} for name in names]},
                {"name": evil, "fields": []},
            ],
        }
        (self.folder / "evil.json").write_text(json.dumps(saved))
        (self.folder / "evil.h").write_text(self.cli("stubs", "--cpp", "evil.json"))
        self.compile('#include "evil.h"', "-fsyntax-only")
        (self.folder / "stage.pyi").write_text(self.cli("stubs", "--python", "evil.json"))
        self.assertEqual(self.mypy("import stage"), [])


class Examples(WithManual):
    def client(self, example):
        self.start(EXAMPLES / f"{example}_server")
        script = EXAMPLES / example / f"{example}_client.py"
        path = str(Path(objwire.__file__).parent.parent)
        return subprocess.check_output(
            ["python3", script], env=os.environ | {"PYTHONPATH": path}, text=True
        )

    def test_leveldb(self):
        self.assertEqual(self.client("leveldb"), "green\n{'pear': 'green'}\nleveldb::Status 404\n")
        self.cli("call", "kv", "put", "apple", "red")
        self.assertEqual(self.cli("call", "kv", "get", "apple"), '"red"\n')
        self.assertEqual(self.cli("call", "kv", "scan"), '["apple","red"]\n')

    def test_eigen_solver(self):
        self.assertEqual(self.client("solver"), "2 [1.0, 2.0]\n")
        self.cli("call", "solver", "factor", "[[2, 0], [0, 4]]")
        self.assertEqual(
            json.loads(self.cli("call", "solver", "solve", "[2, 2]"))["$array"]["data"], [1, 0.5]
        )


if __name__ == "__main__":
    unittest.main()
