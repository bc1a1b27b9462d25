// Who gets in over TLS, and who is turned away. The suites that run on every route cover its calls.
#include <filesystem>

#include "objwire/client/cli/authority.h"
#include "objwire/tests/support/network.h"
#include "objwire/tests/support/raw_socket.h"

namespace objwire::testing {
namespace {

class Tls : public ::testing::Test {
 protected:
  std::string Issue(const std::string& name, const std::vector<std::string>& hosts = {},
                    int days = 1) const {
    return cli::IssueCertificate(folder_.Path("ours"), name, hosts, days);
  }
  // Reaches the node by way of a lookup, and returns the error that ends it.
  static Result<void> Reach(const std::string& address, NodeOptions options) {
    options.broker = address;
    return Try([&] { Node::Connect(options).Names(); });
  }

  TemporaryFolder folder_;
  const std::string ca_ = cli::CreateAuthority(folder_.Path("ours"));
  const std::string foreign_ca_ = cli::CreateAuthority(folder_.Path("theirs"));
  const std::string server_certificate_ = Issue("server", {"127.0.0.1"});
  const Node server_ =
      Node::Listen("tls://127.0.0.1:0",
                   {.token = "secret", .ca_file = ca_, .certificate_file = server_certificate_});
  const std::string address_ = server_.addresses().at(0);
};

TEST_F(Tls, ClientNeedsACertificateFromTheAuthorityOrTheToken) {
  EXPECT_TRUE(Reach(address_, {.ca_file = ca_, .certificate_file = Issue("client")}).ok());
  EXPECT_TRUE(Reach(address_, {.token = "secret", .ca_file = ca_}).ok());
  EXPECT_TRUE(Failed(Reach(address_, {.ca_file = ca_}), Code::kDenied, "token is needed"));
  EXPECT_TRUE(Failed(Reach(address_, {.ca_file = ca_,
                                      .certificate_file = cli::IssueCertificate(
                                          folder_.Path("theirs"), "stranger", {})}),
                     Code::kDenied, "unknown ca"));
  EXPECT_TRUE(
      Failed(Reach(address_, {.ca_file = ca_, .certificate_file = Issue("expired", {}, -1)}),
             Code::kDenied, "expired"));

  const Node mutual_only =
      Node::Listen("tls://127.0.0.1:0", {.ca_file = ca_, .certificate_file = server_certificate_});
  EXPECT_TRUE(Failed(Reach(mutual_only.addresses()[0], {.token = "secret", .ca_file = ca_}),
                     Code::kDenied, "certificate is needed"));
}

TEST_F(Tls, ServerNeedsACertificateFromTheAuthorityForItsHost) {
  EXPECT_TRUE(Failed(Reach(address_, {.token = "secret", .ca_file = foreign_ca_}), Code::kDenied,
                     "certificate was refused"));
  EXPECT_TRUE(
      Failed(Reach(address_, {.token = "secret"}), Code::kDenied, "certificate was refused"));
  EXPECT_TRUE(Failed(Reach("tls://localhost" + address_.substr(address_.rfind(':')),
                           {.token = "secret", .ca_file = ca_}),
                     Code::kDenied, "hostname mismatch"));

  // A client's certificate cannot pose as a server, even if it is named like the host.
  const Node impostor = Node::Listen("tls://127.0.0.1:0",
                                     {.token = "secret", .certificate_file = Issue("127.0.0.1")});
  EXPECT_TRUE(Failed(Reach(impostor.addresses()[0], {.token = "secret", .ca_file = ca_}),
                     Code::kDenied, "certificate was refused"));
}

TEST_F(Tls, NothingIsSentInTheClear) {
  const RawSocket eavesdropper = RawSocket::Listen();
  std::stop_source stop;
  const std::jthread client([&] {
    const CallScope scope({.stop = stop.get_token()});
    EXPECT_FALSE(Reach("tls" + eavesdropper.address().substr(3),
                       {.token = "the-secret-token", .ca_file = ca_})
                     .ok());
  });
  const RawSocket tap = eavesdropper.Accept();
  std::string heard = tap.ReadSome();
  stop.request_stop();
  heard += tap.ReadToEnd();
  EXPECT_TRUE(heard.starts_with('\x16'));
  EXPECT_EQ(heard.find("the-secret-token"), std::string::npos);
}

TEST_F(Tls, MixingUpTcpAndTlsFailsOnlyThatConnection) {
  EXPECT_FALSE(Reach("tcp" + address_.substr(3), {.token = "secret"}).ok());
  const Node plain = Node::Listen("tcp://127.0.0.1:0", {.token = "secret"});
  EXPECT_TRUE(
      Failed(Reach("tls" + plain.addresses()[0].substr(3), {.token = "secret", .ca_file = ca_}),
             Code::kProtocolError, "does not speak TLS"));
  EXPECT_TRUE(Reach(address_, {.token = "secret", .ca_file = ca_}).ok());
}

TEST_F(Tls, FaultySetUpsAreNamedAndKeysStayPrivate) {
  EXPECT_ERROR(kMisuse, "--certificate", Node::Listen("tls://127.0.0.1:0", {.token = "secret"}));
  EXPECT_ERROR(kMisuse, "--ca",
               Node::Listen("tls://127.0.0.1:0", {.certificate_file = server_certificate_}));
  EXPECT_ERROR(kMisuse, "unencrypted key",
               Node::Listen("tls://127.0.0.1:0", {.token = "secret", .certificate_file = ca_}));
  EXPECT_ERROR(kMisuse, "No such file",
               Node::Connect({.broker = address_, .ca_file = folder_.Path("absent")}));
  EXPECT_ERROR(kMisuse, "File exists", cli::CreateAuthority(folder_.Path("ours")));
  EXPECT_ERROR(kMisuse, "File exists", Issue("ca"));
  EXPECT_ERROR(kMisuse, "is no name", Issue("../escape"));
  EXPECT_ERROR(kMisuse, "is no host name", Issue("greedy", {"a,DNS:b"}));
  using std::filesystem::perms;
  for (const std::string& secret : {server_certificate_, folder_.Path("ours/ca.key")}) {
    EXPECT_EQ(std::filesystem::status(secret).permissions(),
              perms::owner_read | perms::owner_write);
  }
}

}  // namespace
}  // namespace objwire::testing
