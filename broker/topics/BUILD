load("//tools:rules.bzl", "objwire_broker_part", "objwire_test")

objwire_broker_part(
    name = "topics",
    deps = [
        "//broker/directory",
    ],
)

objwire_test(
    name = "pattern_table_test",
    deps = [
        ":topics",
        "//client:static",
        "//client/access",
    ],
)
