#pragma once

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void psend_init(const void* buf, Integer partitions, Integer count, DatatypeHandle datatype, Integer dest,
                Integer tag, CommHandle comm, InfoHandle info, RequestHandle& request);
void precv_init(void* buf, Integer partitions, Integer count, DatatypeHandle datatype, Integer source,
                Integer tag, CommHandle comm, InfoHandle info, RequestHandle& request);

void pready(Integer partition, RequestHandle request);
void pready_range(Integer partition_low, Integer partition_high, RequestHandle request);
void pready_list(Integer length, const ArrayIn<Integer>& partitions, RequestHandle request);
void parrived(RequestHandle request, Integer partition, Integer& flag);

}  // namespace weft::mpi
