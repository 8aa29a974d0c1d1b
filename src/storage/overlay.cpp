#include "helios/storage/overlay.hpp"

#include "helios/aggregate/identity.hpp"
#include "helios/ir/build.hpp"
#include "helios/pg/compat.hpp"
#include "helios/storage/hiding.hpp"

namespace helios::storage {
namespace {

// No page has this many tuples, so the nth added row can be named as if it were in block n.
constexpr OffsetNumber kAddedOffset = MaxOffsetNumber;

constexpr const char* kMarkedScan = "helios_stored";

Vec<RangeTblEntry*> unmarked_scans(const Query* query, Oid store) {
    Vec<RangeTblEntry*> entries;
    pg::each_node(query, [&](Node* node) {
        auto* entry = AS(RangeTblEntry, node);
        if (entry == nullptr || entry->rtekind != RTE_RELATION || entry->relid != store) return;
        if (entry->alias == nullptr || strcmp(entry->alias->aliasname, kMarkedScan) != 0) entries.push(entry);
    });
    return entries;
}

ItemPointerData added_tid(int64 number) {
    ItemPointerData tid;
    ItemPointerSet(&tid, number, kAddedOffset);
    return tid;
}

ItemPointer tid_in(Row row, int column) { return reinterpret_cast<ItemPointer>(DatumGetPointer(row.values[column])); }

}  // namespace

Overlay* Overlay::make(const Layout& layout, const Patch* base) {
    Vec<pg::Type> types = layout.types;
    types.push({TIDOID});
    auto* overlay = helios::make<Overlay>(helios::make<pg::Buffer>(Vec<pg::Type>{{TIDOID}}),
                                          helios::make<pg::Buffer>(types), base, Row::allocate(types.size()));
    if (base != nullptr) base->copy_into(*overlay);
    return overlay;
}

void Overlay::insert(Row stored) const {
    const int width = added->types().size() - 1;
    const ItemPointerData tid = added_tid(added->size());
    for (int i = 0; i < width; i++) row.set(i, stored, i);
    row.set(width, PointerGetDatum(&tid));
    added->add(row);
}

void Overlay::remove(ItemPointer tid) const {
    row.set(0, PointerGetDatum(tid));
    removed->add(row);
}

// The test for removed rows comes after the Union, and the added rows are fenced by a Limit. In this form
// the planner can still push a join's key into the store's indexes.
ir::Rel* Overlay::over(const ir::Rel* scan) const {
    const Exprs whole_row = ir::new_columns(added->types());
    ir::Result fresh{ir::make_limit(ir::make_buffer(added, whole_row), {}, {}, nullptr), {}};
    fresh.rel->offset = pg::int8_const(0);
    for (const AttrNumber attnum : scan->attnums) fresh.outputs.push(whole_row[attnum - 1]);
    fresh.outputs.push(whole_row.back());

    ir::Result stored{ir::make_scan(scan->relid, false, ir::new_columns(pg::types_of(scan->columns)), scan->attnums),
                      {}};
    stored.rel->columns.push(ir::new_column({TIDOID}));
    stored.rel->attnums.push(SelfItemPointerAttributeNumber);
    stored.outputs = stored.rel->columns;

    Exprs columns = scan->columns;
    Expr* tid = columns.push(ir::new_column({TIDOID}));
    return hiding(ir::make_union(columns, {stored, fresh}), tid, removed);
}

void Overlay::merge_into(const pg::Statement& statement, Oid store) const {
    ir::Rel* scan = scan_whole(store);
    read_instead(statement, store, {over(scan), scan->columns});
}

ir::Rel* scan_whole(Oid store, bool with_tid) {
    ir::Rel* scan = ir::make_scan(store, false, {}, {});
    Relation relation = table_open(store, AccessShareLock);
    for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++) {
        const auto* column = TupleDescAttr(RelationGetDescr(relation), i);
        scan->columns.push(ir::new_column({column->atttypid, column->atttypmod, column->attcollation}));
        scan->attnums.push(column->attnum);
    }
    table_close(relation, NoLock);
    if (with_tid) {
        scan->columns.push(ir::new_column({TIDOID}));
        scan->attnums.push(SelfItemPointerAttributeNumber);
    }
    return scan;
}

// The statement may pass through the planner's hook again, so the scans inside `rows` are marked by their alias.
void read_instead(const pg::Statement& statement, Oid store, const ir::Result& rows) {
    for (RangeTblEntry* entry : unmarked_scans(statement.query, store)) {
        pg::replace_by_subquery(entry, ir::build(rows, statement.buffers).query);
        for (RangeTblEntry* inner : unmarked_scans(entry->subquery, store)) inner->alias = makeAlias(kMarkedScan, NIL);
    }
}

Patch::Patch(const Overlay& overlay) {
    overlay.removed->each([&](Row row) { removed_.push(encoded(tid_in(row, 0))); });
    std::ranges::sort(removed_);
    const aggregate::Identity copier(overlay.added->types());
    const int tid_column = copier.width() - 1;
    overlay.added->each([&](Row row) {
        if (!hides(tid_in(row, tid_column)))
            added_.push({DatumGetUInt64(row.values[tid_column - 1]), copier.copy(row)});
    });
    std::ranges::sort(added_, {}, &Added::hash);
    removed_.erase_if([](int64 tid) { return static_cast<OffsetNumber>(tid) == kAddedOffset; });
}

bool Patch::hides(ItemPointer tid) const { return std::ranges::binary_search(removed_, encoded(tid)); }

bool Patch::find(uint64 hash, Fn<bool(Row, ItemPointer)> visit) const {
    return std::ranges::all_of(std::ranges::equal_range(added_, hash, {}, &Added::hash), [&](const Added& found) {
        ItemPointerData tid = added_tid(&found - added_.begin());
        return visit(found.row, &tid);
    });
}

void Patch::copy_into(const Overlay& overlay) const {
    for (const Added& added : added_) overlay.insert(added.row);
    for (const int64 code : removed_) {
        ItemPointerData tid;
        ItemPointerSet(&tid, code >> 16, static_cast<OffsetNumber>(code));
        overlay.remove(&tid);
    }
}

}  // namespace helios::storage
