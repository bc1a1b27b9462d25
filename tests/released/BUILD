"""Holds this build to what release 0.1.0 promised. The .proto files, description.json and manual.md are frozen."""

load("//tools:rules.bzl", "objwire_python_test")

exports_files(["description.json"])

objwire_python_test(
    name = "wire_test",
    data = [
        "value.proto",
        "wire.proto",
        "//broker:objwired",
        "//client/cli:objwire",
        "//examples:objwire-demo",
        "//tests/support:programs.py",
    ],
    tags = ["no-sanitizer"],
)

objwire_python_test(
    name = "manual_test",
    data = [
        "manual.md",
        "//:installed",
        "//broker:objwired",  # Brings the folder in which the Python module finds the libraries.
        "//tests/support:programs.py",
    ],
    tags = ["no-sanitizer"],
)
