load(":rules.bzl", "objwire_python_test")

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

exports_files([
    "python.sh",
    "run_python_test.py",
])

objwire_python_test(
    name = "check_deps_test",
    size = "small",
    data = ["check_deps.py"],
)

objwire_python_test(
    name = "test_report_test",
    size = "small",
    data = ["test_report.py"],
)

config_setting(
    name = "units_off",
    define_values = {"units": "off"},
    visibility = ["//:__subpackages__"],
)
