"""What GCC and Clang say of a type that cannot travel: one short error, with advice that fits."""

import concurrent.futures
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

PREAMBLE = """
#include <objwire/objwire.h>
struct Plain { int x; };
class Hidden { int x; };
struct Driver { virtual ~Driver(); };
struct Packed { int low : 3; Plain plain; };
template <class A, class B> struct V { A x; B y; };
struct Device { void Take(int, const std::vector<Plain>&); };
"""


def method(function, selector="m"):
    return f'void F() {{ objwire::Define<Device>("D").Method("{selector}", {function}); }}'


CASES = {
    method(
        "&Device::Take"
    ): "parameter 2, of type .*vector<Plain>.* because of Plain: .*OBJWIRE_STRUCT",
    method("[](const int*) {}"): r"parameter 1, of type const int ?\*, .*std::span",
    method("[](int, double*, int) {}"): "parameter 2, .* looks like a buffer",
    method("[](std::uint8_t*, int&) {}"): "parameter 1, .* looks like a buffer",
    method("[](float*, std::size_t*) {}"): r"parameter 1, of type float ?\*, looks like",
    method("[] { return Hidden(); }"): "the result, of type Hidden, .*objwire::Conversion",
    method("[](std::chrono::steady_clock::time_point) {}"): "only system_clock",
    method("[](const Driver&) {}"): "Driver.*std::shared_ptr",
    method("[](std::unique_ptr<Driver>) {}"): "unique_ptr can only be",
    "#include <nlohmann/json.hpp>\n" + method("[](nlohmann::json) {}"): "include <objwire/json.h>",
    "OBJWIRE_STRUCT(Packed, low)": "low is no public data member of Packed, or is a bit-field",
    "OBJWIRE_STRUCT(Packed, plain)": "the field plain, of type Plain",
    "auto value = objwire::Value::From(Plain());": "a value, of type Plain",
}


class CompileErrors(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        prefix = cls.enterClassContext(tempfile.TemporaryDirectory())
        subprocess.run(["tools/install.sh", prefix], env=os.environ | {"BUILT": "."}, check=True)
        library = Path(
            subprocess.check_output(["g++", "-print-libgcc-file-name"], text=True)
        ).parent
        options = ["-std=c++20", "-fsyntax-only", f"-I{prefix}/include", "-x", "c++", "-"]
        cls.compilers = [
            ["g++", *options],
            ["clang++-22", f"--gcc-install-dir={library}", *options],
        ]

    def complaints(self, *sources):
        """Each source's index, with what each compiler says of it."""

        def run(job):
            command, index = job
            return index, subprocess.run(
                command, input=sources[index], capture_output=True, text=True
            ).stderr

        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            return list(
                pool.map(run, [(one, n) for one in self.compilers for n in range(len(sources))])
            )

    def test_each_mistake_gives_one_short_error(self):
        expected = list(CASES.values())
        for index, text in self.complaints(*(PREAMBLE + source for source in CASES)):
            with self.subTest(expected[index]):
                self.assertRegex(text, expected[index])
                self.assertEqual(len(re.findall(": error: ", text)), 1, text)
                self.assertLess(text.count("\n"), 40, text)

    def test_a_wrong_number_of_colons_is_found_by_the_compiler(self):
        for _, text in self.complaints(PREAMBLE + method("[](int, int) {}", "a:")):
            self.assertIn("one_colon_for_each_argument", text)
            self.assertLess(text.count("\n"), 25, text)

    def test_a_comma_in_a_name_is_explained_first(self):
        for _, text in self.complaints(PREAMBLE + "OBJWIRE_STRUCT(V<double, int>, x, y)"):
            self.assertIn("in parentheses", re.search(": error: .*", text)[0])
            self.assertLess(text.count("\n"), 60, text)

    def test_the_macros_of_qt_and_x11_do_no_harm(self):
        macros = "".join(
            f"#define {name}\n"
            for name in [
                "slots",
                "emit",
                "signals public",
                "forever for(;;)",
                "None 0L",
                "Status int",
                "Bool int",
            ]
        )
        for _, text in self.complaints(
            macros + PREAMBLE + "OBJWIRE_STRUCT((V<double, int>), x, y)"
        ):
            self.assertEqual(text, "")


if __name__ == "__main__":
    unittest.main()
