filegroup(
    name = "install",
    srcs = [
        "debian/postinst",
        "install.sh",
        "objwire.pc.in",
        "objwire-config.cmake",
        "objwire-config-version.cmake.in",
        "package.sh",
        "set_rpath.sh",
        "stage_python.sh",
    ],
    visibility = ["//:__pkg__"],
)

exports_files(["python.sh"])
