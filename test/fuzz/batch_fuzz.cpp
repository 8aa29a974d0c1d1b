// Any bytes are refused as a damaged batch, or give rows whose values lie within them.
#include "fuzz.hpp"
#include "helios/capture/batch.hpp"

// The little of the server that batches need. Each allocation is a block of its own, for the sanitizer to watch.
namespace {

struct Refusal {};
std::vector<std::vector<char>> blocks;

}  // namespace

extern "C" {

void* palloc(Size size) { return blocks.emplace_back(size).data(); }
void* palloc0(Size size) { return palloc(size); }

void* repalloc_huge(void* pointer, Size size) {
    const size_t before = std::ranges::find(blocks, pointer, [](auto& block) -> void* { return block.data(); })->size();
    return memcpy(palloc(size), pointer, before);
}

void get_typlenbyval(Oid type, int16* length, bool* by_value) {
    *length = static_cast<int16>(type == INT4OID ? 4 : type == INT8OID ? 8 : type == UUIDOID ? 16 : -1);
    *by_value = type == INT4OID || type == INT8OID;
}
}

namespace helios {

char* format_packed(fmt::string_view /*pattern*/, fmt::format_args /*arguments*/) { return nullptr; }
void pg::fail(int /*sqlstate*/, const char* /*message*/, const char* /*hint*/, const char* /*detail*/) {
    throw Refusal{};
}

namespace {

// The first `width` of: an integer, a text, a UUID, another text and a bigint.
std::string valid_batch(int width) {
    Vec<capture::BatchColumn> columns{{INT4OID, 1, 4, true},
                                      {TEXTOID, 2, -1, false},
                                      {UUIDOID, 3, 16, false},
                                      {TEXTOID, 4, -1, false},
                                      {INT8OID, 5, 8, true}};
    columns.truncate(width);
    alignas(8) std::array<char, 40> long_text{};
    std::array<char, 6> short_text{};
    SET_VARSIZE(long_text.data(), long_text.size());
    SET_VARSIZE_SHORT(short_text.data(), short_text.size());
    std::array values{Int32GetDatum(7), PointerGetDatum(long_text.data()), PointerGetDatum(long_text.data()),
                      PointerGetDatum(short_text.data()), Int64GetDatum(7)};

    StringInfoData batch{static_cast<char*>(palloc(BLCKSZ)), 0, BLCKSZ, 0};
    capture::start_batch(&batch, columns);
    for (size_t row = 0; row < values.size(); row++) {
        std::array<bool, 5> nulls{};
        nulls[row] = true;
        capture::append_row(&batch, columns, {0, 1, 2, 3, 4}, {values.data(), nulls.data()}, row % 2 == 0);
    }
    return {batch.data, static_cast<size_t>(batch.len)};
}

bool reads(std::string_view batch) {
    blocks.clear();
    const auto copy_values = [](Row row, int64 /*weight*/) {
        const char* text = DatumGetPointer(row.values[0]);
        if (!row.nulls[0]) memcpy(palloc(VARSIZE_ANY(text)), text, VARSIZE_ANY(text));
        if (!row.nulls[1]) memcpy(palloc(16), DatumGetPointer(row.values[1]), 16);
    };
    try {
        capture::read_batch(batch, {2, 3}, {{TEXTOID}, {UUIDOID}}, copy_values);
    } catch (const Refusal&) {
        return false;
    }
    return true;
}

}  // namespace
}  // namespace helios

int main() { return fuzz::run({helios::valid_batch(3), helios::valid_batch(5)}, helios::reads); }
