load("//tools:rules.bzl", "objwire_binary")

package(default_visibility = ["//:__subpackages__"])

objwire_binary(
    name = "objwire-demo",
    srcs = ["demo/service.cc"],
    deps = [
        "//client",
        "//client/cli:program",
    ],
)

objwire_binary(
    name = "demo_client",
    srcs = ["demo/client.cc"],
    deps = ["//client"],
)

[
    objwire_binary(
        name = example + "_" + side,
        srcs = ["%s/%s.cc" % (example, side)] + (["lab/scope.h"] if example == "lab" else []),
        deps = ["//client"],
    )
    for example in ("hello", "lab")
    for side in ("client", "server")
]

[
    objwire_binary(
        name = name + "_example",
        srcs = ["camera/%s.cc" % name],
        deps = ["//client"],
    )
    for name in ("camera", "recorder")
]

objwire_binary(
    name = "life_cycle_example",
    srcs = ["life_cycle/main.cc"],
    deps = ["//runtime"],
)

objwire_binary(
    name = "leveldb_server",
    srcs = ["leveldb/server.cc"],
    deps = [
        "//client",
        "@objwire_system//:leveldb",
    ],
)

objwire_binary(
    name = "solver_server",
    srcs = ["solver/server.cc"],
    deps = [
        "//client",
        "//client:eigen",
    ],
)

# Every example, with its source and the output expected of it.
filegroup(
    name = "examples",
    srcs = glob(["*/*"]) + [
        ":camera_example",
        ":demo_client",
        ":hello_client",
        ":hello_server",
        ":lab_client",
        ":lab_server",
        ":leveldb_server",
        ":life_cycle_example",
        ":objwire-demo",
        ":recorder_example",
        ":solver_server",
    ],
)
