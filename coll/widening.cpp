#include "coll/widening.h"

#include "host/kernels/kernels.h"

namespace weft::coll {

Widening::Widening(const Collective& call)
    : narrow_(call),
      input_(call.input.size / size_of(call.combination.narrow)),
      output_(call.output.size / size_of(call.combination.narrow)),
      wide_(call) {
  wide_.input = Buffer::host(input_.data(), input_.size() * sizeof(float));
  wide_.output = Buffer::host(output_.data(), output_.size() * sizeof(float));
  wide_.combination.narrow = NarrowFloat::kNone;
}

void Widening::widen_input() {
  kernels().widen(narrow_.combination.narrow, input_.data(), narrow_.input.data, input_.size());
}

void Widening::narrow_output() const {
  kernels().narrow(narrow_.combination.narrow, narrow_.output.data, output_.data(), output_.size());
}

}  // namespace weft::coll
