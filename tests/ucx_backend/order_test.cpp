// One TCP connection never reorders, so these tests write the frames themselves, in the order in which a
// network with several paths might deliver them.

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "tests/ucx_backend/party.h"
#include "ucx_backend/frame.h"
#include "ucx_backend/worker.h"

namespace weft::test {
namespace {

class UcxOrder : public testing::Test {
 protected:
  void SetUp() override {
    const auto ignore = [](void*, const void*, std::size_t, void*, std::size_t, const ucp_am_recv_param_t*) {
      return UCS_OK;
    };
    ASSERT_TRUE(sender_.open(ucx::Reach::kThisMachine, ignore, nullptr).ok());
    ucp_ep_params_t parameters{};
    parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
    parameters.address = reinterpret_cast<const ucp_address_t*>(target_.address().data());
    ASSERT_EQ(ucp_ep_create(sender_.get(), &parameters, &endpoint_), UCS_OK);
  }

  void poll_both_until(const std::function<bool()>& done) {
    poll_until({&target_}, [&] {
      ucp_worker_progress(sender_.get());
      return done();
    });
  }

  // The payload is the sequence number, in words.
  void send(std::uint64_t source, std::uint32_t sequence) {
    const ucx::Frame frame{.source = ProcessId{source}, .sequence = sequence};
    const std::string bytes = concat(text_of(bytes_of(frame)), sequence);
    const ucp_request_param_t parameters{};
    void* request = ucp_am_send_nbx(endpoint_, ucx::kActiveMessageId, nullptr, 0, bytes.data(), bytes.size(),
                                    &parameters);
    ASSERT_FALSE(UCS_PTR_IS_ERR(request));
    if (request != nullptr) {
      poll_both_until([&] { return ucp_request_check_status(request) != UCS_INPROGRESS; });
      ucp_request_free(request);
    }
  }

  Party target_{0};

 private:
  ucx::Worker sender_;
  ucp_ep_h endpoint_ = nullptr;  // it ends with the worker
};

TEST_F(UcxOrder, ShuffledMessagesAreDeliveredInTheirOrder) {
  std::vector<std::uint32_t> sequences(200);
  std::iota(sequences.begin(), sequences.end(), 0);
  std::shuffle(sequences.begin(), sequences.end(), std::mt19937(1));
  for (const std::uint32_t sequence : sequences) {
    send(1, sequence);
  }
  poll_both_until([&] { return target_.events.size() == sequences.size(); });
  for (std::size_t index = 0; index < sequences.size(); ++index) {
    ASSERT_EQ(target_.events[index].payload, concat(index));
  }
}

TEST_F(UcxOrder, GapHoldsUpOnlyItsOwnSender) {
  send(1, 1);
  send(2, 0);
  poll_both_until([&] { return !target_.events.empty(); });
  ASSERT_EQ(target_.events.size(), 1U);
  EXPECT_EQ(target_.events[0].peer, Peer{2});
  send(1, 0);
  poll_both_until([&] { return target_.events.size() == 3; });
}

}  // namespace
}  // namespace weft::test
