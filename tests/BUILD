load("//tools:rules.bzl", "objwire_test")

[
    objwire_test(
        name = name,
        size = "medium",
        deps = ["//tests/support:network"],
    )
    for name in [
        "calls_test",
        "events_test",
        "recovery_test",
        "references_test",
        "threads_test",
        "tls_test",
    ]
]

objwire_test(
    name = "programs_test",
    size = "medium",
    data = [
        "//:README.md",
        "//client/cli:objwire",
        "//examples",
    ],
    deps = ["//tests/support:network"],
)

sh_test(
    name = "install_test",
    size = "medium",
    srcs = ["install_test.sh"],
    data = [
        "//:installed",
        "//examples",
    ],
    tags = ["no-sanitizer"],
)
