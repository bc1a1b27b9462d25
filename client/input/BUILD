load("//tools:rules.bzl", "objwire_layer")

# What the library, the programs and the Python module share for reading input from people.
objwire_layer(
    name = "input",
    deps = ["//runtime"],
)
