#include "mpi_shim/rules/shortcuts.h"

#include "mpi_shim/rules/operations.h"

namespace weft::mpi {

bool Shortcuts::add_lead(LeadKey key, CommHandle comm, DatatypeHandle datatype) noexcept {
  Process& running = *running_process;
  Communicator* on = running.communicators.find(comm);
  const auto unit_bytes = static_cast<std::uint32_t>(dense_bytes_of(datatype));
  if (on == nullptr || unit_bytes == 0 || key.rank < 0 || key.rank >= on->channel().size()) {
    return false;
  }
  const std::optional<Route> route = running.messenger().route_to(on->channel(), static_cast<int>(key.rank));
  if (route) {
    running.message_leads.add(key, {*route, on, static_cast<std::uint32_t>(comm.id), unit_bytes});
  }
  return route.has_value();
}

bool Shortcuts::add_lead(LeadKey key, WinHandle win, DatatypeHandle datatype) noexcept {
  Process& running = *running_process;
  const Window* accessed = running.windows.find(win);
  const auto unit_bytes = static_cast<std::uint32_t>(dense_bytes_of(datatype));
  if (accessed == nullptr || unit_bytes == 0 || key.rank < 0 || key.rank >= accessed->ranks) {
    return false;
  }
  const rma::Direct direct(*accessed->engine, static_cast<int>(key.rank));
  const bool is_integer = kPredefinedTypes[datatype.id].family == Family::kCInteger;
  running.window_leads.add(key, {direct, accessed, datatype, unit_bytes, is_integer});
  return true;
}

bool Shortcuts::try_reduce(const WindowLead& lead, const void* operand, Integer displacement,
                           std::size_t size_bytes, OpHandle op) noexcept {
  const std::optional<Reduction> reduction = find_reduction(op, lead.datatype);
  return reduction &&
         lead.direct.try_reduce(*reduction, static_cast<const std::byte*>(operand), displacement, size_bytes);
}

}  // namespace weft::mpi
