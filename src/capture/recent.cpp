// A batch is kept when it is offered a second time, so a single view, or a long backlog, pays for no copies.
#include "helios/capture/recent.hpp"

namespace helios::capture {
namespace {

constexpr size_t kLeastBytes = 4096;
constexpr size_t kMostBytes = size_t{256} * 1024;

struct Recent {
    LogRowId id;
    char* bytes;
    size_t size;
};

// The oldest is last.
std::array<Recent, 8> recent;

char* copy_into(MemoryContext context, std::string_view bytes) {
    return static_cast<char*>(memcpy(MemoryContextAlloc(context, bytes.size()), bytes.data(), bytes.size()));
}

}  // namespace

std::optional<std::string_view> recall_batch(const LogRowId& id) {
    const auto* found = std::ranges::find(recent, id, &Recent::id);
    if (found == recent.end() || found->bytes == nullptr) return std::nullopt;
    return std::string_view{copy_into(CurrentMemoryContext, {found->bytes, found->size}), found->size};
}

void offer_batch(const LogRowId& id, std::string_view batch) {
    if (batch.size() < kLeastBytes || batch.size() > kMostBytes) return;
    if (auto* seen = std::ranges::find(recent, id, &Recent::id); seen != recent.end()) {
        *seen = {id, copy_into(TopMemoryContext, batch), batch.size()};
        return;
    }
    if (recent.back().bytes != nullptr) pfree(recent.back().bytes);
    std::shift_right(recent.begin(), recent.end(), 1);
    recent[0] = {id, nullptr, 0};
}

}  // namespace helios::capture
