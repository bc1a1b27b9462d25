filegroup(
    name = "install",
    srcs = [
        "install.sh",
        "objwire.pc.in",
        "objwire-config.cmake",
        "objwire-config-version.cmake.in",
    ],
    visibility = ["//:__pkg__"],
)

exports_files(["python.sh"])
