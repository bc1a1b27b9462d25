"""A client that knows only the .proto files, and stock protobuf, logs in, looks up and calls."""

import importlib
import socket
import subprocess
import sys
import unittest

from google.protobuf import descriptor_pb2, message_factory
from programs import PATIENCE, WithDemo

Field = descriptor_pb2.FieldDescriptorProto


def payload_class(field_type, count):
    """A message whose fields 1 to `count` have one type, as payloads do."""
    file = descriptor_pb2.FileDescriptorProto(name=f"p{field_type}_{count}.proto")
    message = file.message_type.add(name=f"P{field_type}_{count}")
    for number in range(1, count + 1):
        message.field.add(
            name=f"f{number}", number=number, type=field_type, label=Field.LABEL_OPTIONAL
        )
    return message_factory.GetMessages([file])[message.name]


class WireTest(WithDemo):
    def setUp(self):
        super().setUp()
        protoc = ["protoc", "--proto_path=objwire/proto=proto", f"--python_out={self.folder}"]
        subprocess.run([*protoc, "proto/wire.proto", "proto/value.proto"], check=True)
        (self.folder / "objwire/__init__.py").touch()  # So that it hides the package of that name.
        sys.path.insert(0, str(self.folder))
        self.wire = importlib.import_module("objwire.proto.wire_pb2")
        self.value = importlib.import_module("objwire.proto.value_pb2")
        (self.folder / "token").write_text("secret")
        login = ["--token-file", "token"]
        broker = self.start("objwired", "--quiet", "--listen", "tcp://127.0.0.1:0", *login)
        address = broker.stdout.readline().split()[-1]
        self.start("objwire-demo", "--broker", address, *login).stdout.readline()
        self.port = int(address.rpartition(":")[2])

    def greet(self, token):
        self.socket = self.enterContext(
            socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        )
        self.stream = self.enterContext(self.socket.makefile("rb"))
        self.send(hello={"version": 1, "node": 7, "token": token, "max_message_bytes": 1 << 20})

    def send(self, **kind):
        self.socket.sendall(self.wire.Frame(**kind).SerializeToString())

    def varint(self):
        raw = self.stream.read(1)
        while raw[-1] & 0x80:
            raw += self.stream.read(1)
        return raw, sum((byte & 0x7F) << (7 * i) for i, byte in enumerate(raw))

    def receive(self, kind):
        while True:
            tag, (raw, length) = self.varint()[0], self.varint()
            frame = self.wire.Frame.FromString(tag + raw + self.stream.read(length))
            if frame.HasField(kind):
                return getattr(frame, kind)

    def call(self, target, selector, kinds, arguments):
        """`kinds` are those of the result and then of the arguments."""
        types = [{"kind": kind, "bits": 64 if kind == "INT" else 0} for kind in kinds]
        signature = {"types": types, "result": 0, "arguments": range(1, len(kinds))}
        self.send(bind={"number": 0, "message": {"selector": selector, "signature": signature}})
        payload = arguments.SerializeToString()
        self.send(call={"id": 1, "target": target, "timeout_ms": 10_000, "arguments": payload})
        return self.receive("answer")

    def test_a_stock_client_logs_in_looks_up_and_calls(self):
        self.greet("wrong")
        self.assertEqual(self.receive("goodbye").error.code, self.wire.Error.DENIED)
        self.greet("secret")
        self.assertEqual(self.receive("hello").version, 1)

        blob, text = payload_class(Field.TYPE_BYTES, 1), payload_class(Field.TYPE_STRING, 1)
        answer = self.call(0, "lookup:", ["VALUE", "STRING"], text(f1="demo"))
        items = self.value.Value.FromString(blob.FromString(answer.result).f1).map_value.items
        found = {
            key.string_value: value for key, value in zip(items[::2], items[1::2], strict=True)
        }
        demo = answer.references[found["target"].object_value - 1] // 2

        numbers = payload_class(Field.TYPE_INT64, 2)
        answer = self.call(demo, "add:to:", ["INT"] * 3, numbers(f1=-2, f2=9))
        self.assertEqual(numbers.FromString(answer.result).f1, 7)

        error = self.call(demo, "absent:to:", ["INT"] * 3, numbers(f1=1, f2=2)).error
        self.assertEqual(error.code, self.wire.Error.NO_SUCH_SELECTOR)
        self.assertFalse(error.may_have_run)


if __name__ == "__main__":
    unittest.main()
