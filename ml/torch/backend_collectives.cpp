#include "ml/torch/backend.h"
#include "ml/torch/errors.h"

namespace weft::ml::pytorch {
namespace {

using enum c10d::OpType;

at::Device device_of(const Backend::Tensors& tensors) {
  TORCH_CHECK_VALUE(!tensors.empty(), "weft: the list of tensors is empty");
  return tensors.front().device();
}

void check_lengths(std::size_t outputs, std::size_t inputs) {
  TORCH_CHECK_VALUE(outputs == inputs, "weft: a coalesced call has ", inputs, " inputs and ", outputs,
                    " outputs");
}

}  // namespace

WorkPtr Backend::collective(c10d::OpType type, at::Device device, Tensors results, Manner manner,
                            c10::function_ref<void(Plan&)> fill) {
  ++collectives_;
  Label label{rank_, type, std::move(results)};
  Plan plan(device, rank_, names_);
  if (!device.is_cpu()) {
    const auto enqueue = [&](void* stream) {
      for (const Call& call : plan.take_calls()) {
        check(communicator_->enqueue(call, stream));
      }
    };
    const auto track = manner.is_async ? std::optional(Streams::kCollectives) : std::nullopt;
    return add_to_batch(streams_.run(
        std::move(label), track, plan.staging(), [&] { fill(plan); }, enqueue));
  }
  fill(plan);
  const Timeout timeout = manner.timeout < Timeout(0) ? communicator_->timeout() : manner.timeout;
  if (manner.is_async) {
    const auto begin = [&](OnDone on_done) {
      return communicator_->start(plan.take_calls(), timeout, std::move(on_done));
    };
    return add_to_batch(HostWork::start(std::move(label), std::move(plan.staging()), communicator_, begin));
  }
  check(communicator_->run(plan.take_calls(), timeout));
  plan.staging().write_back();
  return HostWork::ended(std::move(label));
}

// As with NCCL, it also waits for the GPU.
WorkPtr Backend::barrier(const c10d::BarrierOptions& options) {
  const bool names_a_gpu =
      options.device && options.device->is_cuda() && (!options.device_ids.empty() || getBoundDeviceId());
  const auto index = options.device_ids.empty()
                         ? std::nullopt
                         : std::optional(static_cast<c10::DeviceIndex>(options.device_ids.front()));
  streams_.drain(names_a_gpu ? (index ? at::Device(at::kCUDA, *index) : getBoundDeviceId()) : std::nullopt);
  return collective(BARRIER, at::kCPU, {}, options, [](Plan& plan) { plan.barrier(); });
}

// Any call's timeout names all ranks that are late.
void Backend::monitoredBarrier(const c10d::BarrierOptions& options, bool /*waits_for_all*/) {
  collective(BARRIER, at::kCPU, {}, options, [](Plan& plan) { plan.barrier(); })->wait();
}

WorkPtr Backend::broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) {
  return collective(BROADCAST, device_of(tensors), tensors, options,
                    [&](Plan& plan) { plan.broadcast(only(tensors), options.rootRank); });
}

// ---- Reductions

WorkPtr Backend::allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) {
  return collective(ALLREDUCE, device_of(tensors), tensors, options,
                    [&](Plan& plan) { plan.all_reduce(only(tensors), options.reduceOp); });
}

WorkPtr Backend::allreduce_coalesced(Tensors& tensors, const c10d::AllreduceCoalescedOptions& options) {
  return collective(ALLREDUCE_COALESCED, device_of(tensors), tensors, options, [&](Plan& plan) {
    for (const at::Tensor& tensor : tensors) {
      plan.all_reduce(tensor, options.reduceOp);
    }
  });
}

WorkPtr Backend::reduce(Tensors& tensors, const c10d::ReduceOptions& options) {
  return collective(REDUCE, device_of(tensors), tensors, options,
                    [&](Plan& plan) { plan.reduce(only(tensors), options.reduceOp, options.rootRank); });
}

WorkPtr Backend::reduce_scatter(Tensors& outputs, Lists& inputs, const c10d::ReduceScatterOptions& options) {
  return collective(REDUCE_SCATTER, device_of(outputs), outputs, options, [&](Plan& plan) {
    plan.reduce_scatter(only(outputs), plan.one_for_each_rank(only(inputs), "reduce_scatter"),
                        options.reduceOp);
  });
}

WorkPtr Backend::WEFT_REDUCE_SCATTER_SINGLE(at::Tensor& output, at::Tensor& input,
                                            const c10d::ReduceScatterOptions& options) {
  return collective(_REDUCE_SCATTER_BASE, output.device(), {output}, options,
                    [&](Plan& plan) { plan.reduce_scatter(output, input, options.reduceOp); });
}

WorkPtr Backend::WEFT_REDUCE_SCATTER_SINGLE_COALESCED(Tensors& outputs, Tensors& inputs,
                                                      const c10d::ReduceScatterOptions& options) {
  check_lengths(outputs.size(), inputs.size());
  return collective(COALESCED, device_of(outputs), outputs, options, [&](Plan& plan) {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      plan.reduce_scatter(outputs[index], inputs[index], options.reduceOp);
    }
  });
}

// ---- Gathers and scatters

WorkPtr Backend::gather(Lists& outputs, Tensors& inputs, const c10d::GatherOptions& options) {
  const bool is_root = options.rootRank == rank_;
  const Tensors for_all = is_root ? only(outputs) : Tensors();
  return collective(GATHER, device_of(inputs), for_all, options, [&](Plan& plan) {
    plan.gather(is_root ? plan.one_for_each_rank(for_all, "gather") : for_all, only(inputs),
                options.rootRank);
  });
}

#if WEFT_TORCH_HAS_SINGLE_NAMES
WorkPtr Backend::gather_single(at::Tensor& output, at::Tensor& input, const c10d::GatherOptions& options) {
  const Tensors for_all = options.rootRank == rank_ ? Tensors{output} : Tensors();
  return collective(GATHER, input.device(), for_all, options,
                    [&](Plan& plan) { plan.gather(for_all, input, options.rootRank); });
}
#endif

WorkPtr Backend::scatter(Tensors& outputs, Lists& inputs, const c10d::ScatterOptions& options) {
  return collective(SCATTER, device_of(outputs), outputs, options, [&](Plan& plan) {
    const bool is_root = options.rootRank == rank_;
    plan.scatter(only(outputs), is_root ? plan.one_for_each_rank(only(inputs), "scatter") : at::TensorList(),
                 options.rootRank);
  });
}

WorkPtr Backend::allgather(Lists& outputs, Tensors& inputs, const c10d::AllgatherOptions& options) {
  return collective(ALLGATHER, device_of(inputs), only(outputs), options, [&](Plan& plan) {
    plan.all_gather(plan.one_for_each_rank(only(outputs), "all_gather"), only(inputs));
  });
}

// There is a list for each rank, with a tensor for each input.
WorkPtr Backend::allgather_coalesced(Lists& outputs, Tensors& inputs, const c10d::AllgatherOptions& options) {
  Tensors results;
  Lists by_input(inputs.size());
  for (const Tensors& of_a_rank : outputs) {
    check_lengths(of_a_rank.size(), inputs.size());
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      by_input[index].push_back(results.emplace_back(of_a_rank[index]));
    }
  }
  return collective(ALLGATHER_COALESCED, device_of(inputs), results, options, [&](Plan& plan) {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      plan.all_gather(plan.one_for_each_rank(by_input[index], "all_gather_coalesced"), inputs[index]);
    }
  });
}

WorkPtr Backend::WEFT_ALL_GATHER_SINGLE(at::Tensor& output, at::Tensor& input,
                                        const c10d::AllgatherOptions& options) {
  return collective(_ALLGATHER_BASE, input.device(), {output}, options,
                    [&](Plan& plan) { plan.all_gather(output, input); });
}

WorkPtr Backend::WEFT_ALL_GATHER_SINGLE_COALESCED(Tensors& outputs, Tensors& inputs,
                                                  const c10d::AllgatherOptions& options) {
  check_lengths(outputs.size(), inputs.size());
  return collective(COALESCED, device_of(inputs), outputs, options, [&](Plan& plan) {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      plan.all_gather(outputs[index], inputs[index]);
    }
  });
}

// ---- All to all

WorkPtr Backend::alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& options) {
  return collective(ALLTOALL, device_of(inputs), outputs, options, [&](Plan& plan) {
    plan.all_to_all(plan.one_for_each_rank(outputs, "all_to_all"),
                    plan.one_for_each_rank(inputs, "all_to_all"));
  });
}

WorkPtr Backend::WEFT_ALL_TO_ALL_SINGLE(at::Tensor& output, at::Tensor& input,
                                        std::vector<std::int64_t>& output_splits,
                                        std::vector<std::int64_t>& input_splits,
                                        const c10d::AllToAllOptions& options) {
  return collective(ALLTOALL_BASE, input.device(), {output}, options,
                    [&](Plan& plan) { plan.all_to_all_single(output, input, output_splits, input_splits); });
}

}  // namespace weft::ml::pytorch
