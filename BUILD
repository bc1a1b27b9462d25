exports_files(["README.md"])

# What `./dev install` needs.
filegroup(
    name = "installed",
    srcs = [
        "//bench:objwire-bench",
        "//broker:objwired",
        "//client:installed_headers",
        "//client:libobjwire.so",
        "//client/cli:objwire",
        "//examples:objwire-demo",
        "//proto:value.proto",
        "//proto:wire.proto",
        "//runtime:installed_headers",
        "//runtime:libobjwire-runtime.so",
        "//tools:install",
    ],
    visibility = ["//tests:__pkg__"],
)
