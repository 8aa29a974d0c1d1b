// The packed form of captured rows. A batch describes its own columns, so it outlives changes to the table.
#pragma once

#include "helios/pg/rows.hpp"

namespace helios::capture {

struct BatchColumn {
    Oid type;
    AttrNumber attnum;
    int16 length;
    bool by_value;
};

void start_batch(StringInfo batch, const Vec<BatchColumn>& columns);

// Column i of the batch is column `places[i]` of `row`. Returns whether a value had to be aligned.
bool append_row(StringInfo batch, const Vec<BatchColumn>& columns, const Vec<int>& places, Row row, bool is_removal);

// Reads the attributes `attnums` of each row. Raises an error if the batch is damaged or lacks one of them.
void read_batch(std::string_view batch, const Vec<AttrNumber>& attnums, const Vec<pg::Type>& types, ChangeSink sink);

}  // namespace helios::capture
