// A batch is a format byte, a column count, the columns, and then rows. A row is a byte that says whether it was
// removed, a bit for each NULL, and a place for each column that is passed by value. If there are other columns, the
// size of their values follows, and then those that are not NULL. So a view decodes little besides its own columns.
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

// The bytes that a column has in every row.
size_t width_of(const BatchColumn& column) {
    if (!column.by_value) return 0;
    return column.length == sizeof(int64) ? sizeof(int64) : sizeof(int32);
}

// Returns whether a value had to be aligned.
bool write_references(StringInfo batch, const Vec<BatchColumn>& columns, const Vec<int>& places, Row row) {
    bool is_aligned = false;
    write<uint32>(batch, 0);
    const int start = batch->len;
    for (int i = 0; i < columns.size(); i++) {
        if (columns[i].by_value || row.nulls[places[i]]) continue;
        char* value = DatumGetPointer(row.values[places[i]]);
        is_aligned |= columns[i].length > 0 || !VARATT_IS_SHORT(value);
        if (columns[i].length > 0) {
            write_aligned(batch, value, columns[i].length);
        } else {
            write_varlena(batch, reinterpret_cast<varlena*>(value));
        }
    }
    const auto size = static_cast<uint32>(batch->len - start);
    memcpy(batch->data + start - sizeof(size), &size, sizeof(size));
    return is_aligned;
}

template <typename T>
T load(const char* bytes) {
    T value;
    memcpy(&value, bytes, sizeof(T));
    return value;
}

class Reader {
public:
    explicit Reader(std::string_view bytes) : bytes_(bytes) {}

    bool at_end() const { return offset_ == bytes_.size(); }

    // For values that are read in place.
    void align() {
        if (reinterpret_cast<uintptr_t>(bytes_.data()) % MAXIMUM_ALIGNOF == 0) return;
        bytes_ = {static_cast<char*>(memcpy(palloc(bytes_.size()), bytes_.data(), bytes_.size())), bytes_.size()};
    }

    const char* take(size_t size) {
        if (size > bytes_.size() - offset_) fail_damaged("It ends too soon.");
        return bytes_.data() + std::exchange(offset_, offset_ + size);
    }

    template <typename T>
    T read() {
        return load<T>(take(sizeof(T)));
    }

    // A reader of the next bytes alone, which this one skips.
    Reader split_off(size_t size) {
        Reader part = *this;
        take(size);
        part.bytes_.remove_suffix(bytes_.size() - offset_);
        return part;
    }

    Datum read_reference(int16 length) { return PointerGetDatum(length == -1 ? read_varlena() : take_aligned(length)); }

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

// Takes the wanted columns out of rows.
class RowDecoder {
public:
    RowDecoder(const Vec<BatchColumn>& columns, const Vec<int>& places, int wanted)
        : head_size_(1 + BITMAPLEN(columns.size())), row_(Row::allocate(wanted + 1)) {
        int references_read = 0;
        for (int i = 0; i < columns.size(); i++) {
            const Field field{i, places[i], columns[i].length, head_size_};
            head_size_ += width_of(columns[i]);
            if (!columns[i].by_value) references_.push(field);
            if (places[i] == wanted) continue;
            if (columns[i].by_value) values_.push(field);
            if (!columns[i].by_value) references_read = references_.size();
        }
        has_references_ = !references_.empty();
        references_.truncate(references_read);
    }

    void decode(Reader& reader, ChangeSink sink) const {
        const char* head = reader.take(head_size_);
        const auto is_null = [&](const Field& field) {
            return (head[1 + field.column / 8] >> field.column % 8 & 1) != 0;
        };
        for (const Field& field : values_) {
            row_.nulls[field.place] = is_null(field);
            row_.values[field.place] = field.length == sizeof(int64) ? Int64GetDatum(load<int64>(head + field.offset))
                                                                     : Int32GetDatum(load<int32>(head + field.offset));
        }
        Reader rest = reader.split_off(has_references_ ? reader.read<uint32>() : 0);
        for (const Field& field : references_) {
            row_.nulls[field.place] = is_null(field);
            row_.values[field.place] = is_null(field) ? 0 : rest.read_reference(field.length);
        }
        sink(row_, head[0] != 0 ? -1 : 1);
    }

private:
    struct Field {
        int column;
        int place;
        int16 length;
        size_t offset;
    };

    size_t head_size_;
    bool has_references_ = false;
    Vec<Field> values_;
    Vec<Field> references_;  // up to the last that is wanted
    Row row_;
};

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
    write<uint8>(batch, is_removal ? 1 : 0);
    const int bitmap = batch->len;
    for (int i = 0; i < BITMAPLEN(columns.size()); i++) write<uint8>(batch, 0);
    for (int i = 0; i < columns.size(); i++) {
        const bool is_null = row.nulls[places[i]];
        const Datum value = is_null ? 0 : row.values[places[i]];
        if (is_null) batch->data[bitmap + i / 8] = static_cast<char>(batch->data[bitmap + i / 8] | 1 << i % 8);
        if (width_of(columns[i]) == sizeof(int64)) write(batch, DatumGetInt64(value));
        if (width_of(columns[i]) == sizeof(int32)) write(batch, DatumGetInt32(value));
    }
    return !std::ranges::all_of(columns, &BatchColumn::by_value) && write_references(batch, columns, places, row);
}

void read_batch(std::string_view batch, const Vec<AttrNumber>& attnums, const Vec<pg::Type>& types, ChangeSink sink) {
    Reader reader(batch);
    const Vec<BatchColumn> columns = read_columns(reader);
    if (!std::ranges::all_of(columns, &BatchColumn::by_value)) reader.align();
    const RowDecoder decoder(columns, places_for(columns, attnums, types), attnums.size());
    while (!reader.at_end()) decoder.decode(reader, sink);
}

}  // namespace helios::capture
