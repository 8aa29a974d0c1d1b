// A batch is a format byte, a column count, the columns, and then rows. A row is a byte that says whether it
// was removed, a bit for each NULL, and the other values.
// Values that are read in place are aligned, counting from the start of the batch.
#include "helios/capture/batch.hpp"

namespace helios::capture {
namespace {

constexpr uint8 kFormat = 1;

[[noreturn]] void fail_damaged(const char* detail) {
    pg::fail(ERRCODE_DATA_CORRUPTED, "a batch in the change log cannot be read",
             "Recompute the view with helios.refresh_view(..., method => 'full').", detail);
}

char* extend(StringInfo batch, size_t size) {
    if (batch->len + size >= static_cast<size_t>(batch->maxlen)) enlargeStringInfo(batch, static_cast<int>(size));
    return batch->data + std::exchange(batch->len, batch->len + static_cast<int>(size));
}

template <typename T>
void write(StringInfo batch, T value) {
    memcpy(extend(batch, sizeof(T)), &value, sizeof(T));
}

void write_aligned(StringInfo batch, const void* data, size_t size) {
    const size_t padding = MAXALIGN(batch->len) - batch->len;
    char* into = extend(batch, padding + size);
    memset(into, 0, padding);
    memcpy(into + padding, data, size);
}

// Out-of-line values are copied, since VACUUM may remove them before the batch is read.
// A short value starts with its own odd header, which tells it from the zero byte before a long one.
void write_varlena(StringInfo batch, varlena* value) {
    varlena* inline_value = VARATT_IS_EXTERNAL(value) ? detoast_external_attr(value) : value;
    if (VARATT_IS_SHORT(inline_value)) {
        memcpy(extend(batch, VARSIZE_SHORT(inline_value)), inline_value, VARSIZE_SHORT(inline_value));
    } else {
        write<uint8>(batch, 0);
        write_aligned(batch, inline_value, VARSIZE(inline_value));
    }
    if (inline_value != value) pfree(inline_value);
}

void write_value(StringInfo batch, const BatchColumn& column, Datum value) {
    if (column.length == -1) {
        write_varlena(batch, reinterpret_cast<varlena*>(DatumGetPointer(value)));
    } else if (!column.by_value) {
        write_aligned(batch, DatumGetPointer(value), column.length);
    } else if (column.length == sizeof(int64)) {
        write(batch, DatumGetInt64(value));
    } else if (column.length == sizeof(int32)) {
        write(batch, DatumGetInt32(value));
    } else {
        write(batch, DatumGetInt16(value));
    }
}

class Reader {
public:
    explicit Reader(std::string_view bytes) : bytes_(bytes) {}

    bool at_end() const { return offset_ == bytes_.size(); }

    const char* take(size_t size) {
        if (size > bytes_.size() - offset_) fail_damaged("It ends too soon.");
        return bytes_.data() + std::exchange(offset_, offset_ + size);
    }

    template <typename T>
    T read() {
        T value;
        memcpy(&value, take(sizeof(T)), sizeof(T));
        return value;
    }

    Datum read_value(const BatchColumn& column) {
        if (column.length == -1) return PointerGetDatum(read_varlena());
        if (!column.by_value) return PointerGetDatum(take_aligned(column.length));
        if (column.length == sizeof(int64)) return Int64GetDatum(read<int64>());
        if (column.length == sizeof(int32)) return Int32GetDatum(read<int32>());
        return Int16GetDatum(read<int16>());
    }

private:
    const char* take_aligned(size_t size) {
        take(MAXALIGN(offset_) - offset_);
        return take(size);
    }

    const char* read_varlena() {
        const char* value = take(1);
        const bool is_short = *value != 0;
        if (!is_short) value = take_aligned(VARHDRSZ);
        if (VARATT_IS_EXTERNAL(value) || is_short != VARATT_IS_SHORT(value)) fail_damaged("A value has a bad header.");
        take(is_short ? VARSIZE_SHORT(value) - size_t{1} : VARSIZE(value) - size_t{VARHDRSZ});
        return value;
    }

    std::string_view bytes_;
    size_t offset_ = 0;
};

Vec<BatchColumn> read_columns(Reader& reader) {
    if (reader.read<uint8>() != kFormat) fail_damaged("Its format is unknown.");
    Vec<BatchColumn> columns;
    for (auto remaining = reader.read<uint16>(); remaining > 0; remaining--) {
        const BatchColumn& column =
            columns.push({reader.read<Oid>(), reader.read<int16>(), reader.read<int16>(), reader.read<uint8>() != 0});
        if (column.length == 0 || column.length < -1) fail_damaged("A column has a bad length.");
    }
    return columns;
}

// For each column of the batch, its place among `attnums`, or the place after them.
Vec<int> places_for(const Vec<BatchColumn>& columns, const Vec<AttrNumber>& attnums, const Vec<pg::Type>& types) {
    Vec<int> places;
    for (int i = 0; i < columns.size(); i++) places.push(attnums.size());
    for (int place = 0; place < attnums.size(); place++) {
        const BatchColumn* column = std::ranges::find(columns, attnums[place], &BatchColumn::attnum);
        int16 length = 0;
        bool by_value = false;
        get_typlenbyval(types[place].oid, &length, &by_value);
        if (column == columns.end() || column->type != types[place].oid || column->length != length ||
            column->by_value != by_value) {
            fail_damaged(format("It lacks column {} as the view knows it.", attnums[place]));
        }
        places[static_cast<int>(column - columns.begin())] = place;
    }
    return places;
}

}  // namespace

void start_batch(StringInfo batch, const Vec<BatchColumn>& columns) {
    write(batch, kFormat);
    write(batch, static_cast<uint16>(columns.size()));
    for (const BatchColumn& column : columns) {
        write(batch, column.type);
        write(batch, column.attnum);
        write(batch, column.length);
        write<uint8>(batch, column.by_value ? 1 : 0);
    }
}

bool append_row(StringInfo batch, const Vec<BatchColumn>& columns, const Vec<int>& places, Row row, bool is_removal) {
    bool is_aligned = false;
    write<uint8>(batch, is_removal ? 1 : 0);
    const int bitmap = batch->len;
    for (int i = 0; i < BITMAPLEN(columns.size()); i++) write<uint8>(batch, 0);
    for (int i = 0; i < columns.size(); i++) {
        if (row.nulls[places[i]]) {
            batch->data[bitmap + i / 8] = static_cast<char>(batch->data[bitmap + i / 8] | 1 << i % 8);
        } else {
            write_value(batch, columns[i], row.values[places[i]]);
            is_aligned |= !columns[i].by_value &&
                          (columns[i].length > 0 || !VARATT_IS_SHORT(DatumGetPointer(row.values[places[i]])));
        }
    }
    return is_aligned;
}

void read_batch(std::string_view batch, const Vec<AttrNumber>& attnums, const Vec<pg::Type>& types, ChangeSink sink) {
    if (reinterpret_cast<uintptr_t>(batch.data()) % MAXIMUM_ALIGNOF != 0) {
        batch = {static_cast<char*>(memcpy(palloc(batch.size()), batch.data(), batch.size())), batch.size()};
    }
    Reader reader(batch);
    const Vec<BatchColumn> columns = read_columns(reader);
    const Vec<int> places = places_for(columns, attnums, types);
    const Row row = Row::allocate(attnums.size() + 1);
    while (!reader.at_end()) {
        const bool is_removal = reader.read<uint8>() != 0;
        const char* nulls = reader.take(BITMAPLEN(columns.size()));
        for (int i = 0; i < columns.size(); i++) {
            const bool is_null = (nulls[i / 8] >> i % 8 & 1) != 0;
            row.nulls[places[i]] = is_null;
            row.values[places[i]] = is_null ? 0 : reader.read_value(columns[i]);
        }
        sink(row, is_removal ? -1 : 1);
    }
}

}  // namespace helios::capture
