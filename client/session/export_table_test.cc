#include "objwire/client/session/export_table.h"

#include <map>
#include <random>
#include <set>

#include "objwire/runtime/runtime.h"
#include "objwire/tests/support/errors.h"

namespace objwire::session {
namespace {

TEST(ExportTable, AgreesWithASimpleModelAndNeverRepeatsAnId) {
  std::mt19937 random(1);
  std::vector<Ref> objects(300);
  for (Ref& object : objects) object = Class::Root().Send<Ref, "new">();
  ExportTable table(objects[0]);
  std::map<std::size_t, std::pair<std::uint64_t, std::uint64_t>> held;  // Id and count, by object.
  std::set<std::uint64_t> issued = {ExportTable::kRootId};
  for (int step = 0; step < 50'000; ++step) {
    const std::size_t which = random() % objects.size();
    const Ref& object = objects[which];
    auto& [id, count] = held[which];
    if (count == 0 || random() % 3 == 0) {
      const std::uint64_t given = table.Retain(object);
      ASSERT_TRUE(count++ == 0 ? issued.insert(id = given).second : given == id);
      ASSERT_EQ(table.Find(id), object);
      continue;
    }
    const bool revoked = random() % 4 == 0;
    ASSERT_EQ(table.IdIfHeld(object), id);
    if (revoked) table.Revoke(id);
    ASSERT_EQ(table.Release(id, std::exchange(count, 0)), revoked ? Ref() : object);
    ASSERT_FALSE(table.IdIfHeld(object));
    if (step % 100 == 0) {
      EXPECT_ERROR(kProtocolError, "not given", table.Find(held[which].first));
    }
  }
}

}  // namespace
}  // namespace objwire::session
