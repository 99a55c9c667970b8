#include "mpi_shim/abi/inquiries.h"

#include "mpi_shim/rules/communicators.h"
#include "mpi_shim/rules/info.h"

namespace weft::mpi::abi {

void get_version(Integer& version, Integer& subversion) {
  version = MPI_VERSION;
  subversion = MPI_SUBVERSION;
}

// Loaders such as mpi4py's tell the standard ABI from the others by this answer.
#ifdef MPI_ABI_VERSION

void get_abi_version(Integer& major, Integer& minor) {
  major = MPI_ABI_VERSION;
  minor = MPI_ABI_SUBVERSION;
}

void get_abi_info(InfoHandle& info) {
  info = make_info({{"mpi_aint_size", concat(sizeof(MPI_Aint))},
                    {"mpi_count_size", concat(sizeof(MPI_Count))},
                    {"mpi_offset_size", concat(sizeof(MPI_Offset))}});
}

#else

void get_abi_version(Integer& major, Integer& minor) {
  major = -1;
  minor = -1;
}

void get_abi_info(InfoHandle& info) {
  info = predefined::kInfoNull;
}

#endif

// The value of a predefined attribute is a pointer to an int that stays valid.
void comm_get_attr(CommHandle comm, Integer keyval, void* attribute_val, Integer& flag) {
  static std::array<int, std::size(kSymbolNames)> values;

  non_null(attribute_val, "attribute_val");
  const std::optional<Integer> value = predefined_attribute(comm, keyval, MPI_ERR_LASTCODE);
  flag = value ? 1 : 0;
  if (value) {
    int& stored = values[static_cast<std::size_t>(keyval - kFirstSymbol)];
    stored = RankCodec::encode<int>(*value);
    *static_cast<int**>(attribute_val) = &stored;
  }
}

}  // namespace weft::mpi::abi
