# What `./dev install` copies, apart from headers.
filegroup(
    name = "installed",
    srcs = [
        "//bench:objwire-bench",
        "//broker:objwired",
        "//client:libobjwire.so",
        "//client/cli:objwire",
        "//examples:objwire-demo",
        "//runtime:libobjwire-runtime.so",
    ],
    visibility = ["//tests:__pkg__"],
)
