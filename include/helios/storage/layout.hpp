// The shape of a store: a built-in materialized view that only this extension writes.
#pragma once

#include "helios/catalog/options.hpp"
#include "helios/ir/rel.hpp"

namespace helios::storage {

struct IndexColumn {
    int column;
    bool descending = false;
    bool nulls_first = false;
    bool operator==(const IndexColumn&) const = default;
};

struct Index {
    Vec<IndexColumn> columns;
    bool hashed = false;
};

// Columns count from 0. The last one holds the hash of the key.
struct Layout {
    catalog::Storage backend = catalog::Storage::Heap;
    Vec<const char*> names;
    Vec<pg::Type> types;

    // The columns that find a row, each with its equality operator, or none to compare bytes.
    Vec<int> key;
    Vec<Oid> equalities;

    // The places in `key` of the columns that lead the key index, which ends with the hash.
    Vec<int> prefix;
    Vec<Index> other_indexes;

    // Whether rows are updated in place, and so need room on their pages.
    bool is_updated = false;

    int add_column(const char* name, pg::Type type);

    // Adds the hash column. The key index leads with up to `most_in_prefix` of the key's columns.
    void finish(const Vec<int>& key_columns, const Vec<Oid>& key_equalities, int most_in_prefix);

    // Makes sure that rows can be found by this column's value.
    void add_lookup_index(int column);
    void add_order_index(const Vec<IndexColumn>& columns);
    bool has_run() const { return backend == catalog::Storage::Columnar || backend == catalog::Storage::Hybrid; }
    int mark_column() const { return types.size() - 2; }  // if it has a run
    int hash_column() const { return types.size() - 1; }
    Vec<pg::Type> key_types() const;
};

// Makes a store, without indexes. `definition` is the view that it depends on in a dump.
Oid create_store(const char* name, const Layout& layout, Oid definition, Oid owner);
Oid create_run(Oid storage, const Layout& layout, Oid definition, const char* access_method, bool indexed);

// A materialized view cannot be unlogged, so memory storage is a table. An empty materialized view ties it to its
// definition in a dump, and has it refreshed when that is restored. InvalidOid for any other store.
Oid anchor_of(Oid store);
void set_populated(Oid store, bool populated);
// Gathers statistics on the first `outputs` columns and on the key.
void analyze(Oid store, const Layout& layout, int outputs);
bool has_layout(Oid store, const Layout& layout);

// Creates those of the layout's indexes that the store lacks.
void create_indexes(Oid store, const Layout& layout);
Oid find_key_index(Relation store, const Layout& layout);
bool is_own_index(Oid index);
bool is_own_index_name(std::string_view name);

// Makes a relation in the schema helios_store from its query, with no privileges for anyone else.
Oid create_internal_view(const char* name, Query* query, const Vec<const char*>& column_names, Oid owner);

Oid create_view(RangeVar* name, Query* query, const Vec<const char*>& column_names);

// `query` has the view's column types.
void replace_view(Oid view, Query* query);

}  // namespace helios::storage
