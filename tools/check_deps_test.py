import tempfile
import unittest
from pathlib import Path

from check_deps import violations


def rule(name, **lists):
    body = "".join(
        f'<list name="{key}">'
        + "".join(f'<label value="//p:{value}"/>' for value in values)
        + "</list>"
        for key, values in lists.items()
    )
    return f'<rule name="//p:{name}"><string name="include_prefix" value="objwire/p"/>{body}</rule>'


LIBRARIES = [
    rule("low", hdrs=["low.h"]),
    rule("high", hdrs=["high.h"], deps=["low"]),
    rule("forwarder", deps=["high"]),
    rule("face", srcs=["libp.so"], deps=["forwarder"]),
]


class DirectDependencies(unittest.TestCase):
    def check(self, text, deps, file="user.cc"):
        top = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (top / "p").mkdir()
        (top / "p" / file).write_text(text)
        user = rule("user", srcs=["user.cc"], hdrs=["user.h"], deps=deps)
        return list(violations(f"<query>{''.join(LIBRARIES)}{user}</query>", top))

    def test_own_headers_and_those_of_direct_dependencies_pass(self):
        text = '#include "objwire/p/user.h"\n#include <objwire/p/high.h>\n#include <vector>\n'
        self.assertEqual(self.check(text, ["high"]), [])

    def test_an_indirect_dependency_is_reported_with_its_place_and_owner(self):
        for file in ("user.cc", "user.h"):
            (message,) = self.check("\n#include <objwire/p/low.h>\n", ["high"], file)
            self.assertRegex(message, rf"^p/{file}:2: //p:user .* belongs to //p:low$")

    def test_a_forwarder_stands_only_for_what_it_lists(self):
        for forwarder in ("forwarder", "face"):
            self.assertEqual(self.check('#include "objwire/p/high.h"', [forwarder]), [])
            self.assertEqual(len(self.check('#include "objwire/p/low.h"', [forwarder])), 1)

    def test_a_header_with_no_owner_is_reported(self):
        (message,) = self.check('#include "objwire/p/stray.h"', ["high"])
        self.assertIn("belongs to no target", message)


if __name__ == "__main__":
    unittest.main()
