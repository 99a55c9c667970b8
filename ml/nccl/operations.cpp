#include "ml/nccl/operations.h"

#include "ml/nccl/gpus.h"

namespace weft::ml::nccl {
namespace {

using enum Call::Kind;

// By Type.
constexpr std::array<Combination, 12> kElements{{
    {{ElementType::kInt8}},
    {{ElementType::kUint8}},
    {{ElementType::kInt32}},
    {{ElementType::kUint32}},
    {{ElementType::kInt64}},
    {{ElementType::kUint64}},
    {{ElementType::kFloat}, NarrowFloat::kHalf},
    {{ElementType::kFloat}},
    {{ElementType::kDouble}},
    {{ElementType::kFloat}, NarrowFloat::kBfloat16},
    {{ElementType::kFloat}, NarrowFloat::kE4m3},
    {{ElementType::kFloat}, NarrowFloat::kE5m2},
}};
// By Op.
constexpr std::array kOperators{Operator::kSum, Operator::kProduct, Operator::kMax, Operator::kMin,
                                Operator::kSum};
// By Call::Kind.
constexpr std::array kNames{
    "",           "ncclBroadcast", "ncclAllReduce", "ncclReduce",  "ncclReduceScatter",
    "ncclGather", "ncclScatter",   "ncclAllGather", "ncclAlltoAll"};

Result<Memory> memory_of(const void* data, std::size_t count, Type type, int blocks, const char* name) {
  // What the engine's comparison of calls can hold.
  constexpr std::size_t kMostBytes = std::size_t{1} << 45;

  Result<std::size_t> element_bytes = element_bytes_of(type);
  WEFT_TRY(element_bytes.status());
  if (blocks == 0 || count == 0) {
    return Memory();
  }
  if (count > kMostBytes / *element_bytes / static_cast<std::size_t>(blocks)) {
    return error(Code::kInvalidArgument, "a count of ", count, " is more than any GPU holds");
  }
  WEFT_TRY(check_not_null(data, name));
  return Memory(static_cast<std::byte*>(const_cast<void*>(data)),
                count * *element_bytes * static_cast<std::size_t>(blocks));
}

Status check_rank(int rank, const Comm& comm, const char* role) {
  if (rank < 0 || rank >= comm.size()) {
    return error(Code::kInvalidArgument, "the ", role, " is ", rank, ", but there are ", comm.size(),
                 " ranks");
  }
  return {};
}

// How many blocks a rank's two buffers have.
std::pair<int, int> blocks_of(Call::Kind kind, int size, bool is_root) {
  switch (kind) {
    case kBroadcast:
      return {is_root ? 1 : 0, 1};
    case kReduce:
      return {1, is_root ? 1 : 0};
    case kReduceScatter:
      return {size, 1};
    case kGather:
      return {1, is_root ? size : 0};
    case kScatter:
      return {is_root ? size : 0, 1};
    case kAllgather:
      return {1, size};
    case kAlltoall:
      return {size, size};
    default:
      return {1, 1};
  }
}

Status check_overlap(const Call& call, int rank) {
  const bool is_input_larger = call.input.size() > call.output.size();
  const Memory whole = is_input_larger ? call.input : call.output;
  const Memory block = is_input_larger ? call.output : call.input;
  const std::size_t offset = whole.size() == block.size() ? 0 : block.size() * static_cast<std::size_t>(rank);
  if (overlap(whole, block) && block.data() != whole.data() + offset) {
    return error(Code::kInvalidArgument, "the two buffers overlap, but not as they would in place");
  }
  return {};
}

Status choose_operator(Call& call, const CollectiveArguments& given, const Comm& comm) {
  call.combination = kElements[static_cast<std::size_t>(given.type)];
  if (const auto index = static_cast<std::size_t>(given.op); index < kOperators.size()) {
    call.combination.reduction.op = kOperators[index];
    call.combination.averages = given.op == Op::kAverage;
    return {};
  }
  Result<Comm::PremultipliedSum> sum = comm.find_operator(given.op);
  WEFT_TRY(sum.status());
  if (sum->type != given.type) {
    return error(Code::kInvalidArgument, "the operator was made for ",
                 kElements[static_cast<std::size_t>(sum->type)].type_name(), ", but the call has ",
                 call.combination.type_name());
  }
  call.factor = sum->factor;
  return {};
}

// Before the launch, as NCCL does with a CUDA older than 12.3.
Status record_launch_event(const CollectiveConfig* config, void* stream) {
  if (config != nullptr && config->magic != Config::kMagic) {
    return error(Code::kInvalidArgument, "the config was not made with NCCL_COLLCONFIG_INITIALIZER");
  }
  if (config == nullptr || config->size_bytes < sizeof(CollectiveConfig) || config->launch_event == nullptr) {
    return {};
  }
  Result<const device::Driver*> driver = cuda_driver();
  WEFT_TRY(driver.status());
  return (*driver)->call(&device::Driver::event_record, static_cast<CUevent>(config->launch_event),
                         static_cast<CUstream>(stream));
}

Result<Operation> operation_for(const Comm& comm, void* stream, std::variant<Call, Transfer> what) {
  Result<std::shared_ptr<Communicator>> communicator = comm.communicator();
  WEFT_TRY(communicator.status());
  return Operation{std::move(*communicator), comm.gpu(), stream, std::move(what)};
}

}  // namespace

Result<std::size_t> element_bytes_of(Type type) {
  if (const auto index = static_cast<std::size_t>(type); index < kElements.size()) {
    return kElements[index].element_bytes();
  }
  return error(Code::kInvalidArgument, static_cast<int>(type), " is no data type");
}

Result<Operation> check_collective(const CollectiveArguments& given) {
  Result<std::shared_ptr<Comm>> found = Comm::find(given.comm);
  WEFT_TRY(found.status());
  const Comm& comm = **found;
  WEFT_TRY(check_rank(given.root, comm, "root"));
  const auto [input_blocks, output_blocks] = blocks_of(given.kind, comm.size(), given.root == comm.rank());
  Result<Memory> input = memory_of(given.input, given.count, given.type, input_blocks, "sendbuff");
  WEFT_TRY(input.status());
  Result<Memory> output = memory_of(given.output, given.count, given.type, output_blocks, "recvbuff");
  WEFT_TRY(output.status());

  Call call{.kind = given.kind, .input = *input, .output = *output, .root = given.root};
  WEFT_TRY(check_overlap(call, comm.rank()));
  call.description = kNames[static_cast<std::size_t>(given.kind)];
  if (given.kind == kAllreduce || given.kind == kReduce || given.kind == kReduceScatter) {
    WEFT_TRY(choose_operator(call, given, comm));
    call.description +=
        concat(" (", call.factor ? "pre-multiplied sum" : call.combination.operator_name(), ')');
  }
  call.description +=
      concat(" of ", given.count, ' ', kElements[static_cast<std::size_t>(given.type)].type_name());
  if (given.kind == kBroadcast || given.kind == kReduce || given.kind == kGather || given.kind == kScatter) {
    call.description += concat(" with root ", given.root);
  }
  WEFT_TRY(record_launch_event(given.config, given.stream));
  return operation_for(comm, given.stream, std::move(call));
}

Result<Operation> check_transfer(bool is_send, const void* data, std::size_t count, Type type, int peer,
                                 Handle comm, void* stream) {
  Result<std::shared_ptr<Comm>> found = Comm::find(comm);
  WEFT_TRY(found.status());
  WEFT_TRY(check_rank(peer, **found, "peer"));
  if (peer == (*found)->rank() && !is_in_group()) {
    return error(Code::kMisuse, "a rank's message to itself needs its send and its receive in one group");
  }
  Result<Memory> memory = memory_of(data, count, type, 1, is_send ? "sendbuff" : "recvbuff");
  WEFT_TRY(memory.status());
  return operation_for(**found, stream, Transfer{.is_send = is_send, .rank = peer, .data = *memory});
}

}  // namespace weft::ml::nccl
