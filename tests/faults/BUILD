load("//tools:rules.bzl", "objwire_binary", "objwire_python_test")

objwire_binary(
    name = "worker",
    srcs = ["worker.cc"],
    deps = ["//client"],
)

objwire_python_test(
    name = "checker_test",
    data = ["checker.py"],
)

[
    objwire_python_test(
        name = name,
        size = "medium",
        args = args,
        data = [
            "checker.py",
            "hosts.py",
            ":worker",
            "//broker:objwired",
            "//client/cli:objwire",
        ],
        main = "faults_test.py",
        # It makes namespaces of its own.
        tags = [
            "exclusive",
            "local",
            "no-sanitizer",
        ],
    )
    for name, args in {
        "faults_test": [],
        "planted_fault_test": [
            "--faults=0",
            "--plant",
        ],
    }.items()
]
