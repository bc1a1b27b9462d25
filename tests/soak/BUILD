load("//tools:rules.bzl", "objwire_binary", "objwire_python_test")

objwire_binary(
    name = "worker",
    srcs = ["worker.cc"],
    deps = ["//client"],
)

objwire_python_test(
    name = "soak_test",
    data = [
        ":worker",
        "//broker:objwired",
        "//client/cli:objwire",
        "//tests/support:programs.py",
    ],
    tags = ["no-sanitizer"],
)
