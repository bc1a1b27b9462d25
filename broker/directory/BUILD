load("//tools:rules.bzl", "objwire_broker_part")

objwire_broker_part(
    name = "directory",
)
