#include "tests/gpusim/driver/stream.h"

#include <algorithm>
#include <map>
#include <thread>

#include "tests/gpusim/driver/call.h"

namespace weft::gpusim {
namespace {

struct Streams {
  HandleTable<CUstream, Stream> created;
  // The legacy stream belongs to no thread.
  std::map<std::pair<Context*, std::thread::id>, std::shared_ptr<Stream>> defaults;
  // Those whose threads run, which includes destroyed streams with work left.
  std::vector<std::shared_ptr<Stream>> running;
};

Streams& streams() {
  return instance<Streams>();
}

std::shared_ptr<Stream> default_stream(bool is_per_thread) {
  Context& context = current_context();
  auto& stream =
      streams().defaults[{&context, is_per_thread ? std::this_thread::get_id() : std::thread::id()}];
  if (stream == nullptr) {
    stream = Stream::start(context, is_per_thread ? Stream::kBlocking : Stream::kLegacy);
  }
  return stream;
}

bool are_ordered(const Stream& first, const Stream& second) {
  return &first.context() == &second.context() && first.kind() != second.kind() &&
         first.kind() != Stream::kNonBlocking && second.kind() != Stream::kNonBlocking;
}

// The unfinished work that the legacy stream's rule puts before this stream's next.
std::vector<Mark> implicit_predecessors(const Stream& stream) {
  std::vector<Mark> marks;
  for (const auto& other : streams().running) {
    if (are_ordered(stream, *other) && !other->tail().is_reached()) {
      marks.push_back(other->tail());
    }
  }
  return marks;
}

void drain(Context& context) {
  std::vector<Mark> tails;
  for (const auto& stream : streams().running) {
    if (&stream->context() == &context) {
      tails.push_back(stream->tail());
    }
  }
  for (const Mark& tail : tails) {
    tail.wait();
  }
}

}  // namespace

bool Mark::is_reached() const {
  return stream == nullptr || stream->finished() >= position;
}

void Mark::wait() const {
  driver().work_finished.wait(driver().mutex, [&] { return is_reached(); });
}

std::shared_ptr<Stream> Stream::start(Context& context, Kind kind) {
  auto stream = streams().running.emplace_back(std::make_shared<Stream>(context, kind));
  std::thread(&Stream::serve, stream.get()).detach();
  return stream;
}

Mark Stream::enqueue(std::function<void()> run, std::vector<Mark> after) {
  for (Mark& mark : implicit_predecessors(*this)) {
    after.push_back(std::move(mark));
  }
  queue_.push_back({std::move(run), std::move(after)});
  ++enqueued_;
  has_work_.notify_one();
  return tail();
}

void Stream::synchronize() {
  ++driver().counters.stream_synchronizations;
  if (kind_ == kLegacy && !implicit_predecessors(*this).empty()) {
    enqueue([] {});
  }
  tail().wait();
  context_.require_healthy();
}

void Stream::close() {
  is_closed_ = true;
  has_work_.notify_one();
}

void Stream::serve() {
  std::unique_lock lock(driver().mutex);
  while (true) {
    has_work_.wait(lock, [&] { return is_closed_ || !queue_.empty(); });
    if (queue_.empty()) {
      break;
    }
    const Work& work = queue_.front();
    for (const Mark& mark : work.after) {
      mark.wait();
    }
    if (context_.fault == CUDA_SUCCESS) {
      lock.unlock();
      work.run();
      lock.lock();
    }
    queue_.pop_front();
    ++finished_;
    driver().work_finished.notify_all();
  }
  std::erase(streams().running, shared_from_this());
}

std::shared_ptr<Stream> find_stream(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    return default_stream(handle == CU_STREAM_PER_THREAD);
  }
  const auto& stream = streams().created.find(handle);
  stream->context().require_healthy();
  return stream;
}

CUresult query(const std::function<bool()>& is_ready) {
  bool was_ready = false;
  const CUresult result = call([&] { was_ready = is_ready(); });
  if (result != CUDA_SUCCESS || was_ready) {
    return result;
  }
  std::this_thread::yield();
  return CUDA_ERROR_NOT_READY;
}

void synchronize(Context& context) {
  ++driver().counters.device_synchronizations;
  drain(context);
  context.require_healthy();
}

void wait_for_default_streams(Context& context) {
  std::vector<Mark> tails;
  for (const auto& [owner, stream] : streams().defaults) {
    if (owner.first == &context) {
      tails.push_back(stream->tail());
    }
  }
  for (const Mark& tail : tails) {
    tail.wait();
  }
}

void destroy_streams(Context& context) {
  drain(context);
  for (const auto& stream : streams().running) {
    if (&stream->context() == &context) {
      stream->close();
    }
  }
  streams().created.remove_if([&](const Stream& stream) { return &stream.context() == &context; });
  std::erase_if(streams().defaults, [&](const auto& entry) { return entry.first.first == &context; });
}

}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return call([&] {
    require(handle != nullptr && flags <= CU_STREAM_NON_BLOCKING);
    const Stream::Kind kind = flags == CU_STREAM_NON_BLOCKING ? Stream::kNonBlocking : Stream::kBlocking;
    *handle = streams().created.add(Stream::start(current_context(), kind));
  });
}

// There is one priority.
CUresult cuStreamCreateWithPriority(CUstream* handle, unsigned flags, int /*priority*/) {
  return cuStreamCreate(handle, flags);
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return call([&] {
    give_if_wanted(least, 0);
    give_if_wanted(greatest, 0);
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return call([&] {
    streams().created.find(handle)->close();
    streams().created.remove(handle);
  });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  return call([&] { give(context, find_stream(handle)->context().handle()); });
}

CUresult cuStreamQuery(CUstream handle) {
  return query([&] {
    const auto stream = find_stream(handle);
    return stream->tail().is_reached() &&
           (stream->kind() != Stream::kLegacy || implicit_predecessors(*stream).empty());
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return call([&] { find_stream(handle)->synchronize(); });
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* argument) {
  return call([&] {
    require(function != nullptr);
    find_stream(handle)->enqueue([function, argument] { function(argument); });
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return call([&] {
    find_stream(handle);
    give(status, CU_STREAM_CAPTURE_STATUS_NONE);
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return call([&] {
    require(mode != nullptr);
    std::swap(*mode, current);
  });
}
