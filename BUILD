exports_files(["README.md"])

# What `./dev install` needs.
filegroup(
    name = "installed",
    srcs = [
        "//bench:objwire-bench",
        "//broker:objwired",
        "//client:libobjwire.so",
        "//client/cli:objwire",
        "//examples:objwire-demo",
        "//client:installed_headers",
        "//proto:value.proto",
        "//proto:wire.proto",
        "//runtime:installed_headers",
        "//runtime:libobjwire-runtime.so",
        "//tools:install",
    ],
    visibility = ["//tests:__pkg__"],
)
