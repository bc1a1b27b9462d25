"""Uses the database that leveldb_server publishes."""

import objwire

with objwire.connect() as node:
    kv = node.wait_for("kv")
    kv.put("pear", "green")
    print(kv.get("pear"))
    print(dict(kv.scan("p")))
    kv.delete("pear")
    try:
        kv.get("pear")
    except objwire.Raised as error:
        print(error.exception, error.application_code)
