#pragma once

#include "mpi_shim/rules/request_arrays.h"

namespace weft::mpi {

void wait(RequestHandle& request, Receipt& status);
void waitany(Integer count, const Requests& requests, Integer& index, Receipt& status);
void waitall(Integer count, const Requests& requests, const Statuses& statuses);
void waitsome(Integer incount, const Requests& requests, Integer& outcount, ArrayOut<Integer> indices,
              const Statuses& statuses);

void test(RequestHandle& request, Integer& flag, Receipt& status);
void testany(Integer count, const Requests& requests, Integer& index, Integer& flag, Receipt& status);
void testall(Integer count, const Requests& requests, Integer& flag, const Statuses& statuses);
void testsome(Integer incount, const Requests& requests, Integer& outcount, ArrayOut<Integer> indices,
              const Statuses& statuses);

void request_get_status(RequestHandle request, Integer& flag, Receipt& status);
void request_get_status_any(Integer count, const Requests& requests, Integer& index, Integer& flag,
                            Receipt& status);
void request_get_status_all(Integer count, const Requests& requests, Integer& flag, const Statuses& statuses);
void request_get_status_some(Integer incount, const Requests& requests, Integer& outcount,
                             ArrayOut<Integer> indices, const Statuses& statuses);

void request_free(RequestHandle& request);
void cancel(RequestHandle request);
void test_cancelled(const Receipt& status, Integer& flag);

}  // namespace weft::mpi
