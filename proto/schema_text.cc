// Signatures as the text of a .proto file. Every name in it came from a peer, and is made safe.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <set>

#include "objwire/proto/schema.h"

namespace objwire::proto {
namespace {

namespace pb = google::protobuf;

// An identifier that is not yet in `taken`, even without regard to case and underscores.
std::string Identifier(std::string_view text, bool capitals, std::set<std::string>& taken) {
  std::string name;
  bool starts_word = true;
  for (const unsigned char c : text) {
    const bool kept =
        c < 0x80 && (std::isalpha(c) != 0 || (!name.empty() && (std::isdigit(c) != 0 || c == '_')));
    if (kept) name += static_cast<char>(capitals && starts_word ? std::toupper(c) : c);
    starts_word = !kept;
  }
  if (name.empty()) name = capitals ? "Method" : "field";
  for (;; name += '2') {
    std::string folded;
    for (const unsigned char c : name) {
      if (c != '_') folded += static_cast<char>(std::tolower(c));
    }
    if (taken.insert(folded).second) return name;
  }
}

void Adopt(pb::DescriptorProto& message) {
  std::set<std::string> taken;
  for (pb::FieldDescriptorProto& field : *message.mutable_field()) {
    field.set_name(Identifier(field.name(), false, taken));
    if (field.type_name() == ".objwire.wire.Value") field.set_type_name(".objwire.schema.Value");
    if (field.type_name() == ".objwire.wire.Values") field.set_type_name(".objwire.schema.Values");
  }
}

}  // namespace

std::string SchemaOf(const std::vector<NamedSignature>& methods) {
  pb::FileDescriptorProto file;
  file.set_name("schema.proto");
  file.set_package("objwire.schema");
  std::set<std::string> taken = {"value", "values"};
  std::string heading = "// Each method's payloads are its Arguments and its Result.\n";
  for (const NamedSignature& method : methods) {
    pb::DescriptorProto& outer = *file.add_message_type();
    outer.set_name(Identifier(method.selector, true, taken));
    heading += "//   " + outer.name() + " is " + Printable(method.selector, 255) + "\n";
    *outer.mutable_nested_type() = DescriptorOf(*method.signature).message_type();
    pb::DescriptorProto& arguments = *outer.mutable_nested_type(0);
    for (int i = 0; i < arguments.field_size() && i < std::ssize(method.argument_names); ++i)
      arguments.mutable_field(i)->set_name(method.argument_names[i]);
    for (pb::DescriptorProto& message : *outer.mutable_nested_type()) Adopt(message);
  }
  for (const pb::Descriptor* shared : {wire::Value::descriptor(), wire::Values::descriptor()}) {
    shared->CopyTo(file.add_message_type());
    Adopt(*file.mutable_message_type()->rbegin());
  }
  pb::DescriptorPool pool;
  const pb::FileDescriptor* built = pool.BuildFile(file);
  if (built == nullptr)
    throw Error(Code::kProtocol, "protobuf cannot express the object's signatures");
  return heading + built->DebugString();
}

}  // namespace objwire::proto
