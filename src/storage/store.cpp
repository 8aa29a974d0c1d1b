#include "helios/storage/store.hpp"

#include "helios/pg/compat.hpp"
#include "helios/pg/table.hpp"
#include "helios/storage/runs.hpp"

namespace helios::storage {
namespace {

constexpr int kLoadBatchRows = 500;
constexpr size_t kLoadBatchBytes = 65536;

// A long value that stays the same keeps its place in TOAST, and is not compressed and written again.
void keep_toasted(TupleTableSlot* slot, Row before) {
    for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++) {
        if (TupleDescAttr(slot->tts_tupleDescriptor, i)->attlen != -1 || before.nulls[i] || slot->tts_isnull[i])
            continue;
        const char* old = DatumGetPointer(before.values[i]);
        if ((VARATT_IS_EXTERNAL(old) || VARATT_IS_COMPRESSED(old)) &&
            datum_image_eq(before.values[i], slot->tts_values[i], false, -1))
            slot->tts_values[i] = before.values[i];
    }
}

}  // namespace

Store* Store::open(Oid relid, const Layout& layout, Overlay* overlay) {
    return layout.has_run() ? open_with_run(relid, layout, overlay) : make<Store>(relid, layout, overlay);
}

Store::Store(Oid relid, const Layout& layout, Overlay* overlay)
    : layout_(layout),
      overlay_(overlay),
      memory_(CurrentMemoryContext),
      relation_(table_open(relid, overlay ? AccessShareLock : RowExclusiveLock)) {}

void Store::begin_scan() {
    const Oid index = find_key_index(relation_, layout_);
    if (!OidIsValid(index)) {
        pg::fail(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "the key index of a view's storage is missing",
                 "Recompute the view with helios.refresh_view(..., method => 'full').");
    }
    index_ = index_open(index, AccessShareLock);
    for (int i = 0; i <= layout_.prefix.size(); i++) {
        const Oid type = index_->rd_opcintype[i];
        const Oid equality = get_opfamily_member(index_->rd_opfamily[i], type, type, BTEqualStrategyNumber);
        keys_.push(pg::scan_key(static_cast<AttrNumber>(i + 1), BTEqualStrategyNumber, get_opcode(equality), 0))
            .sk_collation = index_->rd_indcollation[i];
    }
    scan_ = pg::begin_index_scan(relation_, index_, GetActiveSnapshot(), keys_.size());
    found_ = table_slot_create(relation_, nullptr);
}

void Store::find(Row key, uint64 hash, Fn<bool(Row, ItemPointer)> visit) {
    const Patch* patch = overlay_ ? overlay_->base : nullptr;
    if (patch != nullptr && !patch->find(hash, visit)) return;
    if (scan_ == nullptr) in_context(memory_, [&] { begin_scan(); });
    for (int i = 0; i < layout_.prefix.size(); i++) {
        const int place = layout_.prefix[i];
        keys_[i].sk_flags = key.nulls[place] ? SK_ISNULL | SK_SEARCHNULL : 0;
        keys_[i].sk_argument = key.values[place];
    }
    keys_.back().sk_argument = UInt64GetDatum(hash);
    in_context(memory_, [&] { index_rescan(scan_, keys_.begin(), keys_.size(), nullptr, 0); });
    while (in_context(memory_, [&] { return index_getnext_slot(scan_, ForwardScanDirection, found_); })) {
        if (patch != nullptr && patch->hides(&found_->tts_tid)) continue;
        slot_getallattrs(found_);
        if (!visit({found_->tts_values, found_->tts_isnull}, &found_->tts_tid)) return;
    }
}

TupleTableSlot* Store::filled(TupleTableSlot*& slot, Row row) const {
    if (slot == nullptr) {
        slot = in_context(memory_,
                          [&] { return MakeSingleTupleTableSlot(RelationGetDescr(relation_), &TTSOpsHeapTuple); });
    }
    ExecClearTuple(slot);
    std::copy_n(row.values, layout_.types.size(), slot->tts_values);
    std::copy_n(row.nulls, layout_.types.size(), slot->tts_isnull);
    slot->tts_tableOid = RelationGetRelid(relation_);
    return ExecStoreVirtualTuple(slot);
}

void Store::add_index_entries(TupleTableSlot* slot, bool is_update) {
    if (!relation_->rd_rel->relhasindex) return;
    if (executor_ == nullptr) {
        in_context(memory_, [&] {
            executor_ = CreateExecutorState();
            indexes_ = makeNode(ResultRelInfo);
            InitResultRelInfo(indexes_, relation_, 0, nullptr, 0);
            ExecOpenIndices(indexes_, false);
            duplicates_ = make<pg::Buffer>(Vec<pg::Type>{{TIDOID}, {OIDOID}});
        });
    }
    in_context(GetPerTupleMemoryContext(executor_), [&] {
        const List* doubts = pg::insert_index_entries(indexes_, slot, executor_, is_update);
        for (int i = 0; i < list_length(doubts); i++) {
            std::array values{PointerGetDatum(&slot->tts_tid), ObjectIdGetDatum(list_nth_oid(doubts, i))};
            std::array nulls{false, false};
            duplicates_->add({values.data(), nulls.data()});
        }
    });
    ResetPerTupleExprContext(executor_);
}

// A row may be written before the one that it replaces is removed, so users' unique indexes are checked last.
void Store::check_duplicates() const {
    if (duplicates_->empty()) return;
    TupleTableSlot* slot = table_slot_create(relation_, nullptr);
    const Row key = Row::allocate(INDEX_MAX_KEYS);
    GetPerTupleExprContext(executor_)->ecxt_scantuple = slot;
    duplicates_->each([&](Row doubt) {
        auto* tid = reinterpret_cast<ItemPointer>(DatumGetPointer(doubt.values[0]));
        if (!table_tuple_fetch_row_version(relation_, tid, SnapshotSelf, slot)) return;
        int i = 0;
        while (RelationGetRelid(indexes_->ri_IndexRelationDescs[i]) != DatumGetObjectId(doubt.values[1])) i++;
        IndexInfo* index = indexes_->ri_IndexRelationInfo[i];
        in_context(GetPerTupleMemoryContext(executor_), [&] {
            FormIndexDatum(index, slot, executor_, key.values, key.nulls);
            index_insert(indexes_->ri_IndexRelationDescs[i], key.values, key.nulls, tid, relation_,
                         UNIQUE_CHECK_EXISTING, false, index);
        });
        ResetPerTupleExprContext(executor_);
    });
    duplicates_->release();
    ExecDropSingleTupleTableSlot(slot);
}

void Store::insert(Row row) {
    if (overlay_ != nullptr) {
        overlay_->insert(row);
    } else if (load_ != nullptr) {
        if (loaded_count_ == loaded_.size()) in_context(memory_, [&] { loaded_.push(nullptr); });
        loaded_bytes_ += ExecFetchSlotHeapTuple(filled(loaded_[loaded_count_++], row), true, nullptr)->t_len;
        if (loaded_count_ == kLoadBatchRows || loaded_bytes_ > kLoadBatchBytes) flush_load();
    } else {
        simple_table_tuple_insert(relation_, filled(written_, row));
        add_index_entries(written_, false);
    }
}

void Store::update(ItemPointer tid, Row before, Row after) {
    if (overlay_ != nullptr) {
        overlay_->remove(tid);
        overlay_->insert(after);
        return;
    }
    keep_toasted(filled(written_, after), before);
    if (pg::update_tuple(relation_, tid, written_, GetActiveSnapshot())) add_index_entries(written_, true);
}

void Store::remove(ItemPointer tid, Row /*row*/) {
    if (overlay_ != nullptr) {
        overlay_->remove(tid);
    } else {
        simple_table_tuple_delete(relation_, tid, GetActiveSnapshot());
    }
}

// A query with parallel workers may be feeding the load, and no transaction ID can be assigned while it runs.
void Store::begin_load() {
    GetCurrentTransactionId();
    GetCurrentCommandId(true);
    load_ = GetBulkInsertState();
}

void Store::flush_load() {
    with_scratch_memory(
        [&] { table_multi_insert(relation_, loaded_.begin(), loaded_count_, GetCurrentCommandId(false), 0, load_); });
    for (int i = 0; i < loaded_count_; i++) add_index_entries(loaded_[i], false);
    loaded_count_ = 0;
    loaded_bytes_ = 0;
}

void Store::close() {
    if (loaded_count_ > 0) flush_load();
    if (load_ != nullptr) FreeBulkInsertState(load_);
    for (TupleTableSlot* slot : loaded_) ExecDropSingleTupleTableSlot(slot);
    if (written_ != nullptr) ExecDropSingleTupleTableSlot(written_);
    if (scan_ != nullptr) {
        ExecDropSingleTupleTableSlot(found_);
        index_endscan(scan_);
        index_close(index_, NoLock);
    }
    if (executor_ != nullptr) {
        check_duplicates();
        ExecCloseIndices(indexes_);
        FreeExecutorState(executor_);
    }
    table_close(relation_, NoLock);
}

}  // namespace helios::storage
