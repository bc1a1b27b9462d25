#include "objwire/client/python/bulk.h"

#include <pybind11/stl.h>

#include "objwire/client/python/blocking.h"

namespace objwire::python {
namespace {

using internal::Block;

// For Python's buffer protocol, in the order of Dtype.
constexpr std::array kFormats = {"?", "b", "h", "i", "l", "B",  "H",
                                 "I", "L", "e", "f", "d", "Zf", "Zd"};

Dtype DtypeFor(const std::string& name) {
  if (const std::optional<Dtype> dtype = DtypeNamed(name)) return *dtype;
  throw Error(Code::kBadArguments, "an array cannot hold " + Printable(name));
}

py::buffer_info BufferOf(const ArrayMemory& memory) {
  const AnyArray& array = memory.array;
  const auto item_size = static_cast<py::ssize_t>(SizeOf(array.dtype()));
  const std::vector<py::ssize_t> shape(array.shape().begin(), array.shape().end());
  return {const_cast<char*>(array.empty() ? "" : array.bytes().data()),
          item_size,
          kFormats.at(static_cast<int>(array.dtype()) - 1),
          std::ssize(shape),
          shape,
          py::detail::c_strides(shape, item_size),
          !memory.writable};
}

// `source` is contiguous. If it shows all of `base`, they share one block.
ArrayMemory MemoryOf(const py::buffer& source, const std::string& dtype, const ArrayMemory* base) {
  const py::buffer_info info = source.request();
  const std::string_view bytes(static_cast<const char*>(info.ptr), info.size * info.itemsize);
  const bool is_base = base != nullptr && base->array.bytes().data() == bytes.data() &&
                       base->array.bytes().size() == bytes.size();
  return {{DtypeFor(dtype),
           {info.shape.begin(), info.shape.end()},
           is_base ? base->array.block()
           : bytes.size() < Block::kLarge
               ? Block::Copy(bytes)
               : Block::Over(bytes, Block::Origin::kBorrowed, Share(source))}};
}

py::tuple Outcome(const std::optional<Value>& item) {
  return py::make_tuple(item.has_value(), item ? ToPython(*item) : py::none());
}

// `producer(writer)` runs on the stream's own thread.
StreamReader Produce(py::object producer) {
  return {MakeStream<Value>([shared = Share(std::move(producer))](StreamWriter<Value>& writer) {
    const Gil gil;
    try {
      CallPython(shared.get(), py::make_tuple(writer));
    } catch (const py::error_already_set& raised) {
      throw ToError(raised);
    }
  })};
}

}  // namespace

void BindArrays(py::module_& module) {
  py::class_<Readers>(module, "Readers").def(py::init());
  py::class_<ArrayMemory>(module, "ArrayMemory", py::buffer_protocol())
      .def(py::init(&MemoryOf))
      .def_buffer(&BufferOf)
      .def("copy_of",
           [](const ArrayMemory& self, const py::buffer& source) {
             return MemoryOf(source, std::string(ToString(self.array.dtype())), nullptr);
           })
      .def_readonly("writable", &ArrayMemory::writable)
      .def_readonly("in_place", &ArrayMemory::in_place);
  module.def("array_for", [](const Readers& readers, const std::string& dtype, Extents shape) {
    return ArrayMemory{AnyArray::For(readers, DtypeFor(dtype), std::move(shape)), true, true};
  });
  module.def("readers_of", [](const Reference& object, const std::optional<std::string>& key) {
    return key ? ReadersOf(object.get(), *key) : ReadersOf(object.get());
  });
  module.def("readers_of_result", &ReadersOfResult);
}

void BindStreams(py::module_& module) {
  py::class_<StreamReader>(module, "StreamReader")
      .def(py::init(&Produce))
      .def("next",
           [](const StreamReader& self) {
             return Outcome(Blocking({}, [&] { return self.stream.Next(); }));
           })
      // Null if it would have to wait; `done(outcome, exception)` is then called later.
      .def("next_later",
           [](const StreamReader& self, py::object done) -> py::object {
             auto next = WithoutGil([&] { return self.stream.NextAsync(); });
             if (next.ready()) return Outcome(next.Get());
             WithoutGil([&, callback = Share(std::move(done))] {
               Settle(std::move(next), callback, Outcome);
             });
             return py::none();
           })
      .def("cancel", [](const StreamReader& self) { WithoutGil([&] { self.stream.Cancel(); }); });
  using Writer = StreamWriter<Value>;
  py::class_<Writer>(module, "StreamWriter")
      .def("write",
           [](const Writer& self, py::handle item) {
             WithoutGil([&, value = ToValue(item)] { self.Write(value); });
           })
      // False if there is no room for more; `done(None, exception)` is then called later.
      .def("write_later", [](const Writer& self, py::handle item, py::object done) {
        return WithoutGil([&, value = ToValue(item), callback = Share(std::move(done))] {
          Pending<void> room = self.WriteAsync(value);
          if (room.ready()) return room.Get(), true;
          Settle(std::move(room), callback, [] { return py::none(); });
          return false;
        });
      });
}

}  // namespace objwire::python
