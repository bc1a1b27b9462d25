load("//tools:rules.bzl", "objwire_broker_part")

objwire_broker_part(
    name = "cluster",
    deps = [
        "//broker/directory",
        "@objwire_system//:httplib",
        "@objwire_system//:json",
        "@objwire_system//:openssl",
    ],
)
