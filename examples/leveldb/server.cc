// Publishes an unmodified LevelDB database as `kv`. Usage: leveldb_server FOLDER
//
//   objwire call kv put apple red
//   objwire call kv get apple
//   objwire call kv scan a
#include <leveldb/db.h>
#include <objwire/objwire.h>

#include <iostream>

using leveldb::DB;
using std::string;
using Entry = std::pair<string, string>;

// clang-format off
OBJWIRE_STATUS(leveldb::Status, status.ok(), status.ToString(), status.IsNotFound() ? 404 : 500)
const objwire::Class kDatabase = objwire::Define<DB>("LevelDB")
    .Method("get:", [](DB& db, const string& key, string* value) { return db.Get({}, key, value); })
    .Method("put:value:", [](DB& db, const string& key, const string& value) { return db.Put({}, key, value); })
    .Method("delete:", [](DB& db, const string& key) { return db.Delete({}, key); })
    .Method("scan:", [](objwire::Self self, const string& prefix) {
      return objwire::MakeStream<Entry>([db = self.ref().Share<DB>(), prefix](auto& out) {
        const std::unique_ptr<leveldb::Iterator> at(db->NewIterator({}));
        for (at->Seek(prefix); at->Valid() && at->key().starts_with(prefix); at->Next()) out.Write({at->key().ToString(), at->value().ToString()});
        objwire::ThrowIfFailed(at->status()); }); }).Defaults("");
// clang-format on

int main(int argc, char** argv) try {
  leveldb::Options options;
  options.create_if_missing = true;
  DB* opened = nullptr;
  objwire::ThrowIfFailed(DB::Open(options, argc > 1 ? argv[1] : "kv.leveldb", &opened));
  auto node = objwire::Node::Connect();
  auto publication = node.Publish("kv", objwire::Wrap(std::shared_ptr<DB>(opened)));
  objwire::WaitForTermination();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
