// From changed partitions to the slices of a view. Only the present bounds are needed: the keys of a partition
// that is gone now belong to a newer one, which has changed too, to the default partition, or to none.
#include "helios/delta/slices.hpp"

extern "C" {
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/date.h"
#include "utils/partcache.h"
}

namespace helios::delta {
namespace {

// As the index of a partition.
constexpr int kNoPartition = -1;

// The top level of a partitioned table. The bounds of ranges divide the keys into regions: region i ends at bound i.
class Partitions {
public:
    Partitions(const Slicing& slicing, const Vec<Oid>& changed)
        : slicing_(slicing),
          table_(table_open(slicing.scan->relid, NoLock)),
          directory_(CreatePartitionDirectory(CurrentMemoryContext, true)),
          members_(PartitionDirectoryLookup(directory_, table_)),
          key_(partition_key(table_)) {
        for (const Oid relid : changed) note(relid);
    }

    void close() const {
        DestroyPartitionDirectory(directory_);
        table_close(table_, NoLock);
    }

    bool has_changed(int partition) const { return changed_.contains(partition); }
    int fallback() const { return bounds() ? bounds()->default_index : kNoPartition; }
    int region_count() const { return bounds() ? bounds()->ndatums + 1 : 1; }
    int owner(int region) const {
        return bounds() && bounds()->indexes[region] >= 0 ? bounds()->indexes[region] : fallback();
    }

    // Nothing for the open ends.
    std::optional<Datum> bound(int number) const {
        if (number < 0 || number >= region_count() - 1 || bounds()->kind[number][0] != PARTITION_RANGE_DATUM_VALUE)
            return std::nullopt;
        return bounds()->datums[number][0];
    }

    // A range before MINVALUE or after MAXVALUE.
    bool is_void(int region) const {
        const auto is = [&](int number, PartitionRangeDatumKind kind) {
            return number >= 0 && number < region_count() - 1 && bounds()->kind[number][0] == kind;
        };
        return is(region, PARTITION_RANGE_DATUM_MINVALUE) || is(region - 1, PARTITION_RANGE_DATUM_MAXVALUE);
    }

    void add_to(Vec<Oid>& partitions, int partition) const {
        if (partition != kNoPartition) partitions.push_unique(members_->oids[partition]);
    }

    Vec<Slice> by_key() const {
        Vec<Slice> slices;
        for (const int partition : changed_) {
            if (partition != kNoPartition) slices.push({constraint_of(partition), {members_->oids[partition]}});
        }
        if (has_changed(kNoPartition)) {
            for (Expr* gap : gaps()) slices.push({gap, {}});
        }
        return slices;
    }

private:
    const PartitionBoundInfoData* bounds() const { return members_->boundinfo; }

    void note(Oid relid) {
        if (relid == RelationGetRelid(table_)) return changed_.push_unique(fallback());
        const List* line = lappend_oid(get_partition_ancestors(relid), relid);
        for (int i = 0; i < members_->nparts; i++) {
            if (list_member_oid(line, members_->oids[i])) changed_.push_unique(i);
        }
    }

    Expr* condition_for(PartitionBoundSpec* bound) const {
        return as_expr(pg::mutate(make_ands_explicit(get_qual_from_partbound(table_, bound)), [&](Node* node, int) {
            Expr** part = std::ranges::find_if(key_, [&](const Expr* other) { return equal(other, node); });
            return part == key_.end() ? nullptr : as_node(slicing_.keys[static_cast<int>(part - key_.begin())]);
        }));
    }

    Expr* constraint_of(int partition) const {
        bool is_null = false;
        HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(members_->oids[partition]));
        const Datum bound = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relpartbound, &is_null);
        return condition_for(castNode(PartitionBoundSpec, stringToNode(TextDatumGetCString(bound))));
    }

    List* range_bound(int number) const {
        const PartitionKeyData* key = RelationGetPartitionKey(table_);
        List* parts = NIL;
        for (int i = 0; i < key->partnatts; i++) {
            PartitionRangeDatum* part = makeNode(PartitionRangeDatum);
            part->kind = number < 0                     ? PARTITION_RANGE_DATUM_MINVALUE
                         : number == region_count() - 1 ? PARTITION_RANGE_DATUM_MAXVALUE
                                                        : bounds()->kind[number][i];
            if (part->kind == PARTITION_RANGE_DATUM_VALUE) {
                part->value =
                    as_node(makeConst(key->parttypid[i], key->parttypmod[i], key->parttypcoll[i], key->parttyplen[i],
                                      datumCopy(bounds()->datums[number][i], key->parttypbyval[i], key->parttyplen[i]),
                                      false, key->parttypbyval[i]));
            }
            parts = lappend(parts, part);
        }
        return parts;
    }

    // Ranges are spelled out, so that an index finds their rows.
    Exprs gaps() const {
        Exprs conditions;
        if (RelationGetPartitionKey(table_)->strategy != PARTITION_STRATEGY_RANGE) {
            for (int i = 0; i < members_->nparts; i++) conditions.push(pg::negation(constraint_of(i)));
            return {pg::conjunction(conditions)};
        }
        for (Expr* key : slicing_.keys) conditions.push(pg::null_test(key, IS_NULL));
        for (int region = 0; region < region_count(); region++) {
            if (owner(region) != kNoPartition || is_void(region)) continue;
            PartitionBoundSpec* gap = makeNode(PartitionBoundSpec);
            gap->strategy = PARTITION_STRATEGY_RANGE;
            gap->lowerdatums = range_bound(region - 1);
            gap->upperdatums = range_bound(region);
            conditions.push(condition_for(gap));
        }
        return {make_orclause(to_list(conditions))};
    }

    const Slicing& slicing_;
    Relation table_;
    PartitionDirectory directory_;
    PartitionDesc members_;
    Exprs key_;
    Vec<int> changed_;
};

// Buckets keep the order of their times, so those of a region are a range, whose ends it may share with its
// neighbors. Dates and times are all integers, and the open ends lie at the limits of int64.
class Buckets {
public:
    Buckets(const Slicing& slicing, const Partitions& partitions)
        : slicing_(slicing),
          partitions_(partitions),
          key_type_(key_type_of(slicing.bucket)),
          evaluator_({key_type_}, {}, {slicing.bucket}) {}

    std::optional<Vec<Slice>> slices() {
        Vec<Slice> slices;
        for (int first = 0; first < partitions_.region_count(); first++) {
            if (!has_changed(first)) continue;
            int last = first;
            for (int next = first + 1; next < partitions_.region_count(); next++) {
                if (has_changed(next) && low(next) <= high(last)) last = next;
                if (low(next) > high(last)) break;
            }
            slices.push(slice_of(first, last));
            first = last;
        }
        if (partitions_.has_changed(partitions_.fallback()))
            partitions_.add_to(slices.push({pg::null_test(slicing_.keys[0], IS_NULL), {}, true}).partitions,
                               partitions_.fallback());
        evaluator_.close();
        return in_order_ ? std::optional(slices) : std::nullopt;
    }

private:
    static pg::Type key_type_of(const Expr* bucket) {
        return pg::type_of(linitial(pull_var_clause(as_node(bucket), 0)));
    }

    static int64 number_in(Datum value, pg::Type type) {
        return type.oid == DATEOID ? DatumGetDateADT(value) : DatumGetTimestamp(value);
    }

    bool has_changed(int region) const {
        return !partitions_.is_void(region) && partitions_.has_changed(partitions_.owner(region));
    }

    bool is_finite(int64 key) const {
        return key_type_.oid == DATEOID ? !DATE_NOT_FINITE(key) : !TIMESTAMP_NOT_FINITE(key);
    }

    int64 bucket_of(int64 key) {
        Datum value = Int64GetDatum(key);
        bool is_null = false;
        return number_in(evaluator_.evaluate({&value, &is_null}).value().values[0], pg::type_of(slicing_.bucket));
    }

    int64 low(int region) {
        const std::optional<Datum> bound = partitions_.bound(region - 1);
        return bound ? bucket_of(number_in(*bound, key_type_)) : PG_INT64_MIN;
    }

    int64 high(int region) {
        const std::optional<Datum> bound = partitions_.bound(region);
        const int64 end = bound ? number_in(*bound, key_type_) : 0;
        return bound ? bucket_of(is_finite(end) ? end - 1 : end) : PG_INT64_MAX;
    }

    // Clocks are set back at a whole minute and by a few hours at most, which may return to an earlier bucket.
    void check_order_at(int number) {
        constexpr int kMinutes = 180;
        const std::optional<Datum> bound = partitions_.bound(number);
        if (!bound || key_type_.oid == DATEOID || !is_finite(DatumGetTimestamp(*bound))) return;
        const int64 edge = DatumGetTimestamp(*bound);
        const int64 minute = edge - (edge % USECS_PER_MINUTE + USECS_PER_MINUTE) % USECS_PER_MINUTE;
        const int64 before = bucket_of(edge - 1);
        const int64 after = bucket_of(edge);
        in_order_ &= before <= after;
        for (int i = 0; i < kMinutes; i++) {
            in_order_ &= bucket_of(minute - i * USECS_PER_MINUTE - 1) <= before &&
                         bucket_of(minute + (i + 1) * USECS_PER_MINUTE) >= after;
        }
    }

    Slice slice_of(int first, int last) {
        const int64 least = low(first);
        const int64 most = high(last);
        Expr* key = slicing_.keys[0];
        Exprs conditions{pg::null_test(key, IS_NOT_NULL)};
        const auto limit = [&](const char* comparison, int64 bucket) {
            const Oid type = pg::type_of(key).oid;
            Const* value = makeConst(type, -1, InvalidOid, get_typlen(type), Int64GetDatum(bucket), false, true);
            conditions.push(pg::builtin_operator(comparison, key, as_expr(value)));
        };
        if (partitions_.bound(first - 1)) limit(">=", least);
        if (partitions_.bound(last)) limit("<=", most);

        Vec<int> edges{first - 1, last};
        while (first > 0 && high(first - 1) >= least) first--;
        while (last + 1 < partitions_.region_count() && low(last + 1) <= most) last++;
        for (const int edge : {first - 1, last}) edges.push_unique(edge);
        for (const int edge : edges) check_order_at(edge);
        Slice slice{pg::conjunction(conditions), {}, edges.size() > 2};
        for (int region = first; region <= last; region++) {
            if (!partitions_.is_void(region)) partitions_.add_to(slice.partitions, partitions_.owner(region));
            slice.is_part_of_them |= partitions_.owner(region) == partitions_.fallback();
        }
        return slice;
    }

    const Slicing& slicing_;
    const Partitions& partitions_;
    pg::Type key_type_;
    pg::Evaluator evaluator_;
    bool in_order_ = true;
};

}  // namespace

std::optional<Vec<Slice>> slices_for(const Slicing& slicing, const Vec<Oid>& changed) {
    const Partitions partitions(slicing, changed);
    const std::optional<Vec<Slice>> slices =
        slicing.bucket ? Buckets(slicing, partitions).slices() : partitions.by_key();
    partitions.close();
    return slices;
}

}  // namespace helios::delta
