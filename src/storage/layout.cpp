#include "helios/storage/layout.hpp"

namespace helios::storage {
namespace {

constexpr int kMostIndexBytes = 2000;
constexpr int kMostOrderColumns = 8;
constexpr int kUnbounded = kMostIndexBytes + 1;

// The most bytes that a value can take in a btree, if its type has a btree and a limit.
int indexed_size(pg::Type type) {
    const Oid base = getBaseTypeAndTypmod(type.oid, &type.typmod);
    if (!OidIsValid(GetDefaultOpClass(base, BTREE_AM_OID))) return kUnbounded;
    if (type_is_collatable(base) && !OidIsValid(type.collation)) return kUnbounded;
    const int size = get_typlen(base) > 0 ? get_typlen(base) : type_maximum_size(base, type.typmod);
    return size > 0 ? size : kUnbounded;
}

}  // namespace

int Layout::add_column(const char* name, pg::Type type) {
    const auto is_taken = [&](const char* other) { return strcmp(other, name) == 0; };
    while (std::ranges::any_of(names, is_taken)) name = format("_{}", name);
    names.push(name);
    types.push(type);
    return types.size() - 1;
}

Vec<pg::Type> Layout::key_types() const {
    Vec<pg::Type> result;
    for (const int column : key) result.push(types[column]);
    return result;
}

// Columns that could be too wide for a btree are found through the hash alone.
void Layout::finish(const Vec<int>& key_columns, const Vec<Oid>& key_equalities, int most_in_prefix) {
    key = key_columns;
    equalities = key_equalities;
    int room = kMostIndexBytes;
    for (int i = 0; i < key.size() && prefix.size() < most_in_prefix; i++) {
        const int size = indexed_size(types[key[i]]);
        if (size > room) continue;
        room -= size;
        prefix.push(i);
    }
    if (has_run()) add_column("helios_mark", {INT2OID});
    add_column("helios_hash", {INT8OID});
}

void Layout::add_lookup_index(int column) {
    if (!prefix.empty() && key[prefix[0]] == column) return;
    if (std::ranges::any_of(other_indexes, [&](const Index& index) { return index.columns[0].column == column; }))
        return;
    const pg::Type type = types[column];
    if (indexed_size(type) != kUnbounded) {
        other_indexes.push({{{column}}, false});
    } else if (OidIsValid(lookup_type_cache(type.oid, TYPECACHE_HASH_PROC)->hash_proc) &&
               type_is_collatable(type.oid) == OidIsValid(type.collation)) {
        other_indexes.push({{{column}}, true});
    }
}

// Sums have no declared precision, but one with thousands of digits is not to be expected.
void Layout::add_order_index(const Vec<IndexColumn>& columns) {
    Index index;
    int room = kMostIndexBytes;
    for (const IndexColumn& column : columns) {
        room -= types[column.column].oid == NUMERICOID ? kMostIndexBytes / kMostOrderColumns
                                                       : indexed_size(types[column.column]);
        if (room < 0 || index.columns.size() == kMostOrderColumns) break;
        index.columns.push(column);
    }
    if (!index.columns.empty()) other_indexes.push(index);
}

}  // namespace helios::storage
