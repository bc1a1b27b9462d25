filegroup(
    name = "install",
    srcs = [
        "install.sh",
        "objwire.pc.in",
        "objwire-config.cmake",
    ],
    visibility = ["//:__pkg__"],
)
