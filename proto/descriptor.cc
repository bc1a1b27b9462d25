#include "objwire/proto/descriptor.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <map>

#include "objwire/proto/coder.h"
#include "objwire/proto/frame.h"

namespace objwire::proto {
namespace {

namespace pb = google::protobuf;

using google::protobuf::DescriptorProto;
using google::protobuf::FieldDescriptorProto;
using google::protobuf::FileDescriptorProto;

class DescriptorWriter {
 public:
  FileDescriptorProto Write(const Signature& signature) {
    file_.set_name("objwire/method.proto");
    file_.add_dependency(std::string(wire::Value::descriptor()->file()->name()));
    DescriptorProto& arguments = NewMessage("Arguments");
    for (const Type* argument : signature.arguments) AddField(arguments, "", *argument);
    DescriptorProto& result = NewMessage("Result");
    if (signature.result->kind != Kind::kVoid) AddField(result, "", *signature.result);
    return std::move(file_);
  }

 private:
  DescriptorProto& NewMessage(const std::string& name) {
    DescriptorProto& message = *file_.add_message_type();
    message.set_name(name);
    return message;
  }

  // The message of a struct or tuple, or the wrapper of a list, map or optional.
  std::string MessageFor(const Type& type) {
    const auto [known, added] =
        names_.try_emplace(&type, "Type" + std::to_string(names_.size() + 1));
    if (!added) return known->second;
    DescriptorProto& message = NewMessage(known->second);
    if (IsFieldShape(type)) {
      AddField(message, "", type);
    } else {
      for (const Field& field : type.fields)
        AddField(message, field.name, *field.type, type.kind == Kind::kVariant);
      if (type.kind == Kind::kVariant && !type.fields.empty())
        message.add_oneof_decl()->set_name("_kind");
    }
    return known->second;
  }

  void AddField(DescriptorProto& message, const std::string& name, const Type& type,
                bool is_alternative = false) {
    FieldDescriptorProto& field = *message.add_field();
    field.set_number(message.field_size());
    // The name of an alternative is that of a type, such as "list<int32>".
    field.set_name(name.empty() || (is_alternative && name.contains('<'))
                       ? "field" + std::to_string(field.number())
                       : name);
    if (is_alternative) field.set_oneof_index(0);
    const Type& item = IsFieldShape(type) && !is_alternative ? type.item() : type;
    const bool repeats = !is_alternative && (type.kind == Kind::kList || type.kind == Kind::kMap);
    field.set_label(repeats ? FieldDescriptorProto::LABEL_REPEATED
                            : FieldDescriptorProto::LABEL_OPTIONAL);
    if (repeats && IsPacked(item)) field.mutable_options()->set_packed(true);
    field.set_type(FieldTypeOf(item));
    if (field.type() != FieldDescriptorProto::TYPE_MESSAGE) return;
    field.set_type_name(item.kind == Kind::kValue || item.kind == Kind::kArray || item.is_real
                            ? ".objwire.wire.Value"
                            : MessageFor(item));
  }

  static FieldDescriptorProto::Type FieldTypeOf(const Type& type) {
    switch (type.kind) {
      case Kind::kBool:
        return FieldDescriptorProto::TYPE_BOOL;
      case Kind::kInt:
      case Kind::kEnum:
        return FieldDescriptorProto::TYPE_INT64;
      case Kind::kDuration:
      case Kind::kTime:
        return type.is_real ? FieldDescriptorProto::TYPE_MESSAGE : FieldDescriptorProto::TYPE_INT64;
      case Kind::kUint:
      case Kind::kObject:
      case Kind::kCallback:
      case Kind::kStream:
        return FieldDescriptorProto::TYPE_UINT64;
      case Kind::kFloat:
        return FieldDescriptorProto::TYPE_FLOAT;
      case Kind::kDouble:
        return FieldDescriptorProto::TYPE_DOUBLE;
      case Kind::kString:
      case Kind::kSelector:
        return FieldDescriptorProto::TYPE_STRING;
      case Kind::kBytes:
      case Kind::kProtobuf:
        return FieldDescriptorProto::TYPE_BYTES;
      default:
        return FieldDescriptorProto::TYPE_MESSAGE;
    }
  }

  FileDescriptorProto file_;
  std::map<const Type*, std::string> names_;
};

// How often each identifier has been asked for, without regard to case and underscores.
using Taken = std::map<std::string, int>;

int& TimesTaken(const std::string& name, Taken& taken) {
  std::string folded;
  for (const unsigned char c : name) {
    if (c != '_') folded += static_cast<char>(std::tolower(c));
  }
  return taken[folded];
}

// A new and safe identifier for text that came from a peer.
std::string Identifier(std::string_view text, bool capitals, Taken& taken) {
  std::string name;
  bool starts_word = true;
  for (const unsigned char c : text) {
    const bool kept =
        c < 0x80 && (std::isalpha(c) != 0 || (!name.empty() && (std::isdigit(c) != 0 || c == '_')));
    if (kept) name += static_cast<char>(capitals && starts_word ? std::toupper(c) : c);
    starts_word = !kept;
  }
  if (name.empty()) name = capitals ? "Method" : "field";
  int& times = TimesTaken(name, taken);
  if (++times == 1) return name;
  while (TimesTaken(name + std::to_string(times), taken)++ != 0) ++times;
  return name + std::to_string(times);
}

void Adopt(pb::DescriptorProto& message) {
  Taken taken;
  for (pb::FieldDescriptorProto& field : *message.mutable_field()) {
    field.set_name(Identifier(field.name(), false, taken));
    if (constexpr std::string_view kWire = ".objwire.wire."; field.type_name().starts_with(kWire))
      field.set_type_name(".objwire.schema." + field.type_name().substr(kWire.size()));
  }
}

}  // namespace

FileDescriptorProto DescriptorOf(const Signature& signature) {
  return DescriptorWriter().Write(signature);
}

std::string SchemaOf(const std::vector<NamedSignature>& methods) {
  pb::FileDescriptorProto file;
  file.set_name("schema.proto");
  file.set_package("objwire.schema");
  Taken taken = {{"value", 1}, {"values", 1}, {"array", 1}};
  std::string heading = "// Each method's payloads are its Arguments and its Result.\n";
  for (const NamedSignature& method : methods) {
    pb::DescriptorProto& outer = *file.add_message_type();
    outer.set_name(Identifier(method.selector, true, taken));
    heading +=
        "//   " + outer.name() + " is " + Printable(method.selector, kMaxSelectorBytes) + "\n";
    *outer.mutable_nested_type() = DescriptorOf(*method.signature).message_type();
    pb::DescriptorProto& arguments = *outer.mutable_nested_type(0);
    for (int i = 0; i < arguments.field_size() && i < std::ssize(method.argument_names); ++i)
      arguments.mutable_field(i)->set_name(method.argument_names[i]);
    for (pb::DescriptorProto& message : *outer.mutable_nested_type()) Adopt(message);
  }
  for (const pb::Descriptor* shared :
       {wire::Value::descriptor(), wire::Values::descriptor(), wire::Array::descriptor()}) {
    shared->CopyTo(file.add_message_type());
    Adopt(*file.mutable_message_type()->rbegin());
  }
  pb::DescriptorPool pool;
  const pb::FileDescriptor* built = pool.BuildFile(file);
  if (built == nullptr)
    throw Error(Code::kProtocolError, "protobuf cannot express the object's signatures");
  return heading + built->DebugString();
}

}  // namespace objwire::proto
