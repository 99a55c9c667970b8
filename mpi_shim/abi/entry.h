#pragma once

// All that the generated entry points use.

#include "mpi_shim/abi/callbacks.h"
#include "mpi_shim/abi/failure.h"
#include "mpi_shim/abi/inquiries.h"
#include "mpi_shim/abi/marshal.h"
#include "mpi_shim/rules/array_types.h"
#include "mpi_shim/rules/attributes.h"
#include "mpi_shim/rules/collectives.h"
#include "mpi_shim/rules/communicators.h"
#include "mpi_shim/rules/completion.h"
#include "mpi_shim/rules/datatypes.h"
#include "mpi_shim/rules/environment.h"
#include "mpi_shim/rules/error_handling.h"
#include "mpi_shim/rules/groups.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/operations.h"
#include "mpi_shim/rules/packing.h"
#include "mpi_shim/rules/point_to_point.h"
#include "mpi_shim/rules/type_constructors.h"
#include "mpi_shim/rules/type_selection.h"
