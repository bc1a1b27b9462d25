#include "objwire/broker/cluster/etcd_client.h"

#include <httplib.h>
#include <openssl/evp.h>

#include <csignal>

#include "objwire/runtime/value.h"

namespace objwire::broker {
namespace {

constexpr int kKeysPerPage = 1000;

const unsigned char* Unsigned(const std::string& text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// By gRPC's status code.
Error Refusal(const std::string& endpoint, const Json& answer) {
  const Json& body = answer.at("error").is_object() ? answer.at("error") : answer;
  const std::string message = body.value("message", "");
  const int status = body.value("code", body.value("grpc_code", 0));
  const bool denied = status == 7 || status == 16 ||
                      (status != 14 && (message.find("auth") != std::string::npos ||
                                        message.find("user name") != std::string::npos));
  const bool refused = status == 3 || status == 5 || status == 8 || status == 9 || status == 11;
  return {denied    ? Code::kDenied
          : refused ? Code::kProtocolError
                    : Code::kUnreachable,
          "etcd at " + endpoint + " says: " + Printable(message)};
}

}  // namespace

std::string ToBase64(const std::string& bytes) {
  std::string text(4 * ((bytes.size() + 2) / 3) + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), Unsigned(bytes),
                              static_cast<int>(bytes.size())));
  return text;
}

std::string BytesOf(const Json& message, const char* field) {
  const std::string text = message.value(field, "");
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), Unsigned(text),
                                   static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  if (size < padding) throw Error(Code::kProtocolError, "etcd sent bad base64");
  bytes.resize(size - padding);
  return bytes;
}

std::int64_t NumberOf(const Json& message, const char* field) {
  return std::stoll(message.value(field, "0"));
}

std::string EndOf(std::string prefix) {
  ++prefix.back();
  return prefix;
}

Json PrefixRange(const std::string& prefix) {
  return {{"key", ToBase64(prefix)}, {"range_end", ToBase64(EndOf(prefix))}};
}

EtcdClient::EtcdClient(EtcdSettings settings, Clock::duration timeout)
    : settings_(std::move(settings)) {
  const std::string& key =
      settings_.key_file.empty() ? settings_.certificate_file : settings_.key_file;
  for (const std::string& url : settings_.endpoints) {
    httplib::Client& endpoint = *endpoints_.emplace_back(
        std::make_unique<httplib::Client>(url, settings_.certificate_file, key));
    if (!endpoint.is_valid()) {
      throw Error(Code::kMisuse, "cannot read a certificate for etcd, and its key, from " +
                                     Printable(settings_.certificate_file));
    }
    if (!settings_.ca_file.empty()) endpoint.set_ca_cert_path(settings_.ca_file);
    endpoint.enable_server_certificate_verification(true);
    endpoint.set_keep_alive(true);
    endpoint.set_tcp_nodelay(true);
    endpoint.set_decompress(false);
    endpoint.set_connection_timeout(std::chrono::seconds(1));
    endpoint.set_read_timeout(timeout);
    endpoint.set_write_timeout(timeout);
  }
}

EtcdClient::~EtcdClient() { Stop(); }

void EtcdClient::Start(std::function<void()> body) {
  running_ = true;
  thread_ = std::thread([this, body = std::move(body)] {
    sigset_t signals;
    sigfillset(&signals);  // SIGPIPE above all.
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    pthread_setname_np(pthread_self(), "objwire-etcd");
    body();
    const std::lock_guard lock(mutex_);
    running_ = false;
    changed_.notify_all();
  });
}

void EtcdClient::Stop() {
  if (!thread_.joinable()) return;
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  while (!changed_.wait_for(lock, std::chrono::milliseconds(10), [this] { return !running_; })) {
    lock.unlock();
    for (const auto& endpoint : endpoints_) endpoint->stop();
    lock.lock();
  }
  lock.unlock();
  thread_.join();
  stopping_ = false;
}

bool EtcdClient::Pause(Clock::duration time) {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, time, [this] { return stopping_.load(); });
}

void EtcdClient::Exchange(const std::string& path, const Json& request,
                          const std::function<bool(const Json&)>& received) {
  const std::string& url = settings_.endpoints[present_];
  httplib::Request post;
  post.method = "POST";
  post.path = path;
  post.body = request.dump();
  // Without this, a member that is cut off from the rest would wait, or answer from the past.
  post.set_header("Grpc-Metadata-hasleader", "true");
  if (!token_.empty()) post.set_header("Authorization", token_);

  // A stream has one message to a line; a lone message may lack the line's end.
  std::string pending;
  bool answered = false;
  std::exception_ptr failure;
  const auto take = [&](const std::string& line) {
    try {
      const Json answer = Json::parse(line, nullptr, false);
      if (!answer.is_object())
        throw Error(Code::kUnreachable,
                    url + " is not etcd's v3 gateway; it says: " + Printable(line));
      if (answer.contains("error") || answer.contains("code"))
        throw Refusal(url, answer.contains("error") ? answer : Json{{"error", answer}});
      answered = true;
      return received(answer.contains("result") ? answer["result"] : answer);
    } catch (...) {
      failure = std::current_exception();
      return false;
    }
  };
  post.content_receiver = [&](const char* data, std::size_t size, std::uint64_t, std::uint64_t) {
    std::size_t from = pending.size();
    pending.append(data, size);
    for (std::size_t end = 0; (end = pending.find('\n', from)) != std::string::npos; from = 0) {
      const std::string line = pending.substr(0, end);
      pending.erase(0, end + 1);
      if (!take(line)) return false;
    }
    return !stopping_.load();
  };
  const httplib::Result result = endpoints_[present_]->send(post);
  if (result && !pending.empty()) take(pending);
  if (failure) std::rethrow_exception(failure);
  if (answered) return;
  throw Error(result.error() == httplib::Error::SSLServerVerification ||
                      result.error() == httplib::Error::SSLLoadingCerts
                  ? Code::kDenied
                  : Code::kUnreachable,
              "no answer from etcd at " + url + " (" + httplib::to_string(result.error()) + ")");
}

void EtcdClient::LogIn() {
  if (settings_.user.empty() || !token_.empty()) return;
  Exchange("/v3/auth/authenticate", {{"name", settings_.user}, {"password", settings_.password}},
           [this](const Json& answer) {
             token_ = answer.value("token", "");
             return true;
           });
}

Json EtcdClient::Post(const std::string& path, const Json& request, Clock::duration patience) {
  const Clock::time_point give_up = Clock::now() + patience;
  std::optional<Error> denial;
  for (std::size_t attempts = 0;;) {
    const bool had_token = !token_.empty();
    try {
      LogIn();
      Json answer;
      Exchange(path, request, [&answer](const Json& message) {
        answer = message;
        return true;
      });
      return answer;
    } catch (const Error& error) {
      if (error.code() == Code::kDenied && had_token) {
        token_.clear();  // It may only have expired.
        continue;
      }
      if (error.code() == Code::kProtocolError) throw;
      if (error.code() == Code::kDenied) denial = error;  // It may be that one member's fault.
      present_ = (present_ + 1) % endpoints_.size();
      const bool round_over = ++attempts % endpoints_.size() == 0;
      if (round_over && denial) throw Error(*denial);
      if (stopping_ || (attempts >= endpoints_.size() && Clock::now() >= give_up) ||
          (round_over && !Pause(std::chrono::milliseconds(100))))
        throw;
    }
  }
}

EtcdClient::Listing EtcdClient::List(const std::string& prefix, Clock::duration patience) {
  Listing listing;
  Json request = PrefixRange(prefix);
  request["limit"] = kKeysPerPage;
  for (;;) {
    const Json page = Post("/v3/kv/range", request, patience);
    if (listing.revision == 0) listing.revision = NumberOf(page.at("header"), "revision");
    for (const Json& entry : page.value("kvs", Json::array()))
      listing.values.emplace_hint(listing.values.end(), BytesOf(entry, "key"),
                                  BytesOf(entry, "value"));
    if (!page.value("more", false)) return listing;
    request["revision"] = std::to_string(listing.revision);
    request["key"] = ToBase64(listing.values.rbegin()->first + '\0');
  }
}

void EtcdClient::Watch(const Json& request, const std::function<bool(const Json&)>& received) {
  try {
    LogIn();
    Exchange("/v3/watch", {{"create_request", request}}, received);
  } catch (const Error&) {
    token_.clear();
    present_ = (present_ + 1) % endpoints_.size();
    throw;
  }
}

}  // namespace objwire::broker
