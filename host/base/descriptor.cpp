#include "host/base/descriptor.h"

#include <unistd.h>

namespace weft {

void Descriptor::reset(int number) {
  if (number_ >= 0) {
    close(number_);
  }
  number_ = number;
}

}  // namespace weft
