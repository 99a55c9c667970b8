// A client's first rank takes its ranks' values to the server, and publishes the other clients' through its
// own launcher. So the server has one connection for each client, and a rank still looks up only those that
// it talks to.

#include "host/join/joined_bootstrap.h"

#include <map>

#include "host/join/client.h"

namespace weft::joining {
namespace {

constexpr std::string_view kWelcomeKey = "welcome";

std::string relayed_key(int rank, std::string_view key) {
  return concat(key, "-of-", rank);
}

Status damaged() {
  return error(Code::kSystem, "the server's answer is damaged");
}

class JoinedBootstrap final : public Bootstrap {
 public:
  JoinedBootstrap(std::shared_ptr<Bootstrap> launcher, const Settings& settings)
      : launcher_(std::move(launcher)),
        server_(settings.join),
        client_(static_cast<int>(settings.join_client)) {}

  Status start(Settings& settings) {
    Result<std::vector<int>> machines = find_machines(*launcher_);
    WEFT_TRY(machines.status());
    if (launcher_->rank() == 0) {
      WEFT_TRY(blame_server(enrol(settings, std::move(*machines))));
    }
    WEFT_TRY(launcher_->fence());
    Result<std::string> text = launcher_->look_up(0, kWelcomeKey);
    WEFT_TRY(text.status());
    const std::optional<Welcome> welcome = Welcome::decode(*text);
    if (!welcome || client_ >= std::ssize(welcome->machines) ||
        std::ssize(welcome->machines[client_]) != launcher_->size()) {
      return error(Code::kMismatch, "the ranks of a client must agree on WEFT_JOIN_CLIENT");
    }
    welcome->terms.apply_to(settings);
    take_places(*welcome);
    return {};
  }

  int rank() const override { return first_rank_ + launcher_->rank(); }
  int size() const override { return static_cast<int>(clients_.size()); }
  std::string job_name() const override { return name_; }
  std::optional<std::vector<int>> placement() override { return machines_; }
  std::optional<int> program_number() override { return launcher_->program_number(); }
  Bootstrap& launcher() override { return *launcher_; }
  std::vector<int> clients() const override { return clients_; }

  Status publish(std::string_view key, std::string_view value) override {
    new_keys_.emplace_back(key);
    return launcher_->publish(key, value);
  }

  // All ranks have published under the same keys.
  Status fence() override {
    WEFT_TRY(launcher_->fence());
    if (connection_ != nullptr) {
      WEFT_TRY(blame_server(relay_values()));
    }
    new_keys_.clear();
    return launcher_->fence();
  }

  Result<std::string> look_up(int rank, std::string_view key) override {
    return is_ours(rank) ? launcher_->look_up(rank - first_rank_, key)
                         : launcher_->look_up(0, relayed_key(rank, key));
  }

  Status finalize() override {
    if (connection_ != nullptr) {
      connection_->say_done();
    }
    return launcher_->finalize();
  }
  void abort(int exit_code, std::string_view last_words) override { launcher_->abort(exit_code, last_words); }

 private:
  bool is_ours(int rank) const { return rank >= first_rank_ && rank < first_rank_ + launcher_->size(); }

  Status blame_server(const Status& outcome) const {
    return outcome.within(concat("client ", client_, " cannot join at ", quote(server_)));
  }

  Status enrol(const Settings& settings, std::vector<int> machines) {
    if (settings.join_key_file.empty()) {
      return error(Code::kInvalidArgument,
                   "it needs the server's key; give --key-file, or set WEFT_JOIN_KEY_FILE");
    }
    Result<Key> key = Key::read(settings.join_key_file);
    WEFT_TRY(key.status());
    Result<std::unique_ptr<Client>> connection = Client::call(server_, *key);
    WEFT_TRY(connection.status());
    connection_ = std::move(*connection);
    const Enrolment enrolment{client_, Terms::asked_by(settings), std::move(machines)};
    Result<std::string> welcome = connection_->exchange(Kind::kEnrolment, enrolment.encode(), Kind::kWelcome);
    WEFT_TRY(welcome.status());
    return launcher_->publish(kWelcomeKey, *welcome);
  }

  // Two clients never share a node, even on one machine.
  void take_places(const Welcome& welcome) {
    name_ = concat("joined-", welcome.job);
    std::map<std::pair<int, int>, int> numbers;
    for (int client = 0; client < std::ssize(welcome.machines); ++client) {
      if (client == client_) {
        first_rank_ = size();
      }
      for (const int machine : welcome.machines[client]) {
        machines_.push_back(
            numbers.try_emplace({client, machine}, static_cast<int>(numbers.size())).first->second);
        clients_.push_back(client);
      }
    }
  }

  Status relay_values() {
    std::string ours;
    for (const std::string& key : new_keys_) {
      for (int rank = 0; rank < launcher_->size(); ++rank) {
        Result<std::string> value = launcher_->look_up(rank, key);
        WEFT_TRY(value.status());
        ours += Value{first_rank_ + rank, key, std::move(*value)}.encode();
      }
    }
    Result<std::string> all = connection_->exchange(Kind::kValues, ours, Kind::kValues);
    WEFT_TRY(all.status());
    const std::optional<std::vector<Value>> values = Value::decode_all(*all);
    if (!values) {
      return damaged();
    }
    for (const Value& each : *values) {
      if (!is_ours(each.rank)) {
        WEFT_TRY(launcher_->publish(relayed_key(each.rank, each.key), each.value));
      }
    }
    return {};
  }

  std::shared_ptr<Bootstrap> launcher_;
  std::string server_;
  int client_;
  std::unique_ptr<Client> connection_;  // only in a client's first rank
  std::string name_;
  int first_rank_ = 0;
  std::vector<int> machines_;  // these two by rank
  std::vector<int> clients_;
  std::vector<std::string> new_keys_;
};

}  // namespace

Result<std::shared_ptr<Bootstrap>> join_clients(std::shared_ptr<Bootstrap> launcher, Settings& settings) {
  auto joined = std::make_shared<JoinedBootstrap>(std::move(launcher), settings);
  WEFT_TRY(joined->start(settings));
  return std::shared_ptr<Bootstrap>(std::move(joined));
}

}  // namespace weft::joining
