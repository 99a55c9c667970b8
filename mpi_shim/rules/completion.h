#pragma once

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

using Requests = Array<RequestHandle>;

void wait(RequestHandle& request, Receipt& status);
void waitany(Integer count, const Requests& requests, Integer& index, Receipt& status);
void waitall(Integer count, const Requests& requests, ArrayOut<Receipt> statuses);
void waitsome(Integer incount, const Requests& requests, Integer& outcount, ArrayOut<Integer> indices,
              ArrayOut<Receipt> statuses);

void test(RequestHandle& request, Integer& flag, Receipt& status);
void testany(Integer count, const Requests& requests, Integer& index, Integer& flag, Receipt& status);
void testall(Integer count, const Requests& requests, Integer& flag, ArrayOut<Receipt> statuses);
void testsome(Integer incount, const Requests& requests, Integer& outcount, ArrayOut<Integer> indices,
              ArrayOut<Receipt> statuses);

void request_get_status(RequestHandle request, Integer& flag, Receipt& status);
void request_free(RequestHandle& request);
void cancel(RequestHandle request);
void test_cancelled(const Receipt& status, Integer& flag);

}  // namespace weft::mpi
