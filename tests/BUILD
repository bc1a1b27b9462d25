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
    ]
]
