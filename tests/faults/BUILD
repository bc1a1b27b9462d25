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
        args = args,
        data = [
            "checker.py",
            "hosts.py",
            ":worker",
            "//broker:objwired",
            "//client/cli:objwire",
            "//tests/support:programs.py",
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

objwire_python_test(
    name = "manual_hosts_test",
    data = [
        "hosts.py",
        "//:manual",
        "//broker:objwired",
        "//client/cli:objwire",
        "//examples:objwire-demo",
        "//tests/support:programs.py",
    ],
    tags = [
        "local",
        "no-sanitizer",
    ],
)
