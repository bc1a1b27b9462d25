"""A client that knows only the released .proto files, and stock protobuf, uses this build."""

import importlib
import itertools
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory
from programs import PATIENCE, WithDemo, eventually

Field = descriptor_pb2.FieldDescriptorProto
FIELD_TYPES = {
    "INT": Field.TYPE_INT64,
    "OBJECT": Field.TYPE_UINT64,
    "CALLBACK": Field.TYPE_UINT64,
    "STRING": Field.TYPE_STRING,
    "VALUE": Field.TYPE_BYTES,
}


def payload_class(*kinds):
    """A message whose fields, from 1, hold values of these kinds."""
    name = "_".join(["Payload", *kinds])
    file = descriptor_pb2.FileDescriptorProto(name=f"{name}.proto")
    message = file.message_type.add(name=name)
    for number, kind in enumerate(kinds, 1):
        message.field.add(
            name=f"f{number}", number=number, type=FIELD_TYPES[kind], label=Field.LABEL_OPTIONAL
        )
    return message_factory.GetMessages([file])[name]


def first(kind, payload):
    """A result, or a call's first argument."""
    return payload_class(kind).FromString(payload).f1


def signature(kinds):
    """`kinds` are those of the result and then of the arguments. A callback is void(int64)."""
    types = [{"kind": kind, "bits": 64 if kind == "INT" else 0} for kind in [*kinds, "VOID", "INT"]]
    for entry in types:
        if entry["kind"] == "CALLBACK":
            entry["fields"] = [{"type": len(kinds)}, {"type": len(kinds) + 1}]
    return {"types": types, "result": 0, "arguments": range(1, len(kinds))}


class ReleasedClient(WithDemo):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        protoc = ["protoc", "--proto_path=objwire/proto=tests/released", f"--python_out={folder}"]
        protos = ["tests/released/wire.proto", "tests/released/value.proto"]
        subprocess.run([*protoc, *protos], check=True)
        (folder / "objwire/__init__.py").touch()  # So that it hides the package of that name.
        sys.path.insert(0, str(folder))
        cls.wire = importlib.import_module("objwire.proto.wire_pb2")
        cls.value = importlib.import_module("objwire.proto.value_pb2")

    def setUp(self):
        super().setUp()
        (self.folder / "token").write_text("secret")
        login = ["--token-file", "token"]
        broker = self.start("objwired", "--quiet", "--listen", "tcp://127.0.0.1:0", *login)
        address = broker.stdout.readline().split()[-1]
        self.login = ["--broker", address, *login]
        self.start("objwire-demo", *self.login).stdout.readline()
        self.port = int(address.rpartition(":")[2])
        self.greet("secret")
        self.assertEqual(self.receive("hello").version, 1)

    def greet(self, token):
        self.socket = self.enterContext(
            socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        )
        self.stream = self.enterContext(self.socket.makefile("rb"))
        self.unread = []
        self.numbers = itertools.count()
        self.send(hello={"version": 1, "node": 7, "token": token, "max_message_bytes": 1 << 20})

    def send(self, **kind):
        self.socket.sendall(self.wire.Frame(**kind).SerializeToString())

    def varint(self):
        raw = self.stream.read(1)
        while raw[-1] & 0x80:
            raw += self.stream.read(1)
        return raw, sum((byte & 0x7F) << (7 * i) for i, byte in enumerate(raw))

    def receive(self, kind):
        """The oldest frame of this kind. Frames of other kinds are kept for later."""
        while not (found := [frame for frame in self.unread if frame.HasField(kind)]):
            tag, (raw, length) = self.varint()[0], self.varint()
            self.unread.append(self.wire.Frame.FromString(tag + raw + self.stream.read(length)))
        self.unread.remove(found[0])
        return getattr(found[0], kind)

    def start_call(self, target, selector, kinds, *arguments, **fields):
        """Returns the call's id, which is also the number of its binding."""
        number = next(self.numbers)
        message = {"selector": selector, "signature": signature(kinds)}
        self.send(bind={"number": number, "message": message})
        values = {f"f{n}": argument for n, argument in enumerate(arguments, 1)}
        fields |= {"id": number, "binding": number, "target": target, "timeout_ms": 10_000}
        payload = payload_class(*kinds[1:])(**values).SerializeToString()
        self.send(call=fields | {"arguments": payload})
        return number

    def call(self, *arguments, **fields):
        number = self.start_call(*arguments, **fields)
        answer = self.receive("answer")
        self.assertEqual(answer.id, number)
        return answer

    def look_up_demo(self):
        answer = self.call(0, "lookup:", ["VALUE", "STRING"], "demo")
        items = self.value.Value.FromString(first("VALUE", answer.result)).map_value.items
        found = {
            key.string_value: value for key, value in zip(items[::2], items[1::2], strict=True)
        }
        return answer.references[found["target"].object_value - 1] // 2

    def test_a_wrong_token_is_denied(self):
        self.greet("wrong")
        self.assertEqual(self.receive("goodbye").error.code, self.wire.Error.DENIED)

    def test_a_call_gets_its_result_or_its_error(self):
        demo = self.look_up_demo()
        self.assertEqual(first("INT", self.call(demo, "add:to:", ["INT"] * 3, -2, 9).result), 7)
        error = self.call(demo, "absent:to:", ["INT"] * 3, 1, 2).error
        self.assertEqual((error.code, error.may_have_run), (error.NO_SUCH_SELECTOR, False))
        error = self.call(demo, "fail:", ["VOID", "STRING"], "on purpose").error
        self.assertEqual((error.code, error.may_have_run), (error.RAISED, True))
        self.assertIn("on purpose", error.message)

    def test_large_bytes_come_in_the_message_and_new_kinds_are_refused_by_name(self):
        demo = self.look_up_demo()
        large = self.value.Value(list_value={"items": [{"bytes_value": b"x" * 100_000}, {}]})
        echoed = self.call(demo, "echo:", ["VALUE", "VALUE"], large.SerializeToString())
        self.assertEqual(self.value.Value.FromString(first("VALUE", echoed.result)), large)
        for answer in (
            self.call(demo, "ramp:by:", ["VALUE", "INT", "INT"], 2, 2),
            self.call(demo, "numbers:", ["VALUE", "INT"], 2),
        ):
            self.assertIn("earlier release of objwire", answer.error.message)

    def test_pipelined_calls_run_in_order_on_a_result_that_has_not_arrived(self):
        self.start_call(self.look_up_demo(), "newCounter", ["OBJECT"], promise=5)
        calls = [self.start_call(5, "increment", ["INT"], flags=self.wire.PIPELINED) for _ in "123"]
        self.send(release={"id": 5, "count": 0})
        answers = {answer.id: answer for answer in (self.receive("answer") for _ in range(4))}
        self.assertEqual([first("INT", answers[call].result) for call in calls], [1, 2, 3])

    def test_a_callback_is_called_and_then_released(self):
        export = 3
        demo, kinds = self.look_up_demo(), ["INT", "INT", "CALLBACK"]
        self.start_call(demo, "countTo:progress:", kinds, 2, 1, references=[2 * export])
        bind = self.receive("bind")
        self.assertEqual(bind.message.selector, "call")
        for expected in (1, 2):
            call = self.receive("call")
            self.assertEqual((call.target, call.binding), (export, bind.number))
            self.assertEqual(first("INT", call.arguments), expected)
            self.send(answer={"id": call.id})
        self.assertEqual(first("INT", self.receive("answer").result), 2)
        release = self.receive("release")
        self.assertEqual((release.id, release.count), (export, 1))

    def test_releasing_an_object_lets_go_of_it_at_its_owner(self):
        def counters():
            return self.cli("holders", "demo", *self.login).count("Counter")

        answer = self.call(self.look_up_demo(), "newCounter", ["OBJECT"])
        counter = answer.references[first("OBJECT", answer.result) - 1] // 2
        self.assertEqual(first("INT", self.call(counter, "increment", ["INT"]).result), 1)
        self.assertEqual(counters(), 1)
        self.send(release={"id": counter, "count": 1})
        self.assertTrue(eventually(lambda: counters() == 0))

    def test_pings_are_answered_and_heartbeats_accepted(self):
        for target in (0, self.look_up_demo()):
            self.send(heartbeat={})
            self.assertFalse(self.call(target, "objwire.ping", ["VOID"]).HasField("error"))


if __name__ == "__main__":
    unittest.main()
