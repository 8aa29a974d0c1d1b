// Whether a view's rows follow the partition key of one of its tables.
#include "helios/delta/slices.hpp"

extern "C" {
#include "utils/partcache.h"
}

namespace helios::delta {
namespace {

using ir::Op;
using ir::Rel;

// Each keeps the order of a time, but for the moments at which a zone's clocks change.
constexpr std::array kBuckets = {F_DATE_TIMESTAMP,
                                 F_DATE_TIMESTAMPTZ,
                                 F_TIMESTAMP_DATE,
                                 F_TIMESTAMP_TIMESTAMPTZ,
                                 F_TIMESTAMPTZ_DATE,
                                 F_TIMESTAMPTZ_TIMESTAMP,
                                 F_TIMEZONE_TEXT_TIMESTAMP,
                                 F_TIMEZONE_TEXT_TIMESTAMPTZ,
                                 F_DATE_TRUNC_TEXT_TIMESTAMP,
                                 F_DATE_TRUNC_TEXT_TIMESTAMPTZ,
                                 F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT,
                                 F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP,
                                 F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ};

int uses_of(const Rel* rel, const Rel* scan) {
    int uses = 0;
    ir::any_rel(rel, [&](const Rel* node) {
        uses += node->op == Op::Scan && node->relid == scan->relid ? 1 : 0;
        return false;
    });
    return uses;
}

bool is_determined_by(const Expr* expr, const Vec<ir::Key>& keys) {
    Node* rest = pg::mutate(expr, [&](Node* node, int) {
        const bool is_key = std::ranges::any_of(keys, [&](const ir::Key& key) { return equal(key.expr, node); });
        return is_key ? as_node(pg::null_const(pg::type_of(node))) : nullptr;
    });
    return ir::uses_only(rest, {});
}

// `expr` over the columns of `scan`, if a filter on it gives the same rows above `rel` as on the scan. Otherwise null.
Expr* traced(const Rel* rel, Expr* expr, const Rel* scan) {
    if (rel == scan) return ir::uses_only(expr, scan->columns) ? expr : nullptr;
    const Rel* input = *std::ranges::find_if(rel->inputs, [&](const Rel* below) { return uses_of(below, scan) > 0; });
    Exprs values = rel->op == Op::Map ? rel->exprs : Exprs{};
    if (rel->op == Op::Aggregate) values = ir::exprs_of(rel->keys);
    if (rel->op == Op::Union) values = rel->branches[0];
    Exprs columns = rel->columns;
    columns.truncate(values.size());

    const bool commutes = rel->op == Op::Select || rel->op == Op::Map || rel->op == Op::Aggregate ||
                          (rel->op == Op::Union && rel->inputs.size() == 1) ||
                          ((rel->op == Op::LeftJoin || rel->op == Op::Exists) && input == rel->inputs[0]) ||
                          ((rel->op == Op::Window || rel->op == Op::Limit) && is_determined_by(expr, rel->keys));
    return commutes ? traced(input, ir::substitute(expr, columns, values), scan) : nullptr;
}

// `expr` as a function of `key`, if it is a bucket of it. Otherwise null.
Expr* as_bucket(const Expr* expr, const Expr* key) {
    if (equal(expr, key)) return as_expr(makeVar(OUTER_VAR, 1, pg::type_of(key).oid, -1, InvalidOid, 0));
    FuncExpr* call = copy(AS(FuncExpr, expr));
    if (call == nullptr || std::ranges::find(kBuckets, call->funcid) == kBuckets.end()) return nullptr;
    const std::span<Expr*> arguments = each<Expr>(call->args);
    Expr*& time = arguments[arguments.size() == 1 ? 0 : 1];
    for (Expr*& argument : arguments) {
        if (&argument == &time) continue;
        argument = expression_planner(argument);
        if (!IsA(argument, Const) || castNode(Const, argument)->constisnull) return nullptr;
    }
    time = as_bucket(time, key);
    return time ? as_expr(call) : nullptr;
}

struct Candidate {
    Expr* key;
    int column;
    Expr* meaning;  // over the table's own columns
};

Vec<Candidate> candidates_for(const Stage& stage, const Rel* scan) {
    Exprs vars;
    for (int i = 0; i < scan->columns.size(); i++) {
        const pg::Type type = pg::type_of(scan->columns[i]);
        vars.push(as_expr(makeVar(1, scan->attnums[i], type.oid, type.typmod, type.collation, 0)));
    }
    const Exprs stored = stage.grouping ? ir::exprs_of(stage.rel->keys) : stage.outputs;
    Vec<Candidate> candidates;
    for (int i = 0; i < stored.size(); i++) {
        Expr* meaning = traced(stage.input.rel, stored[i], scan);
        if (meaning != nullptr)
            candidates.push(
                {stored[i], stage.grouping ? stage.layout.key[i] : i, ir::substitute(meaning, scan->columns, vars)});
    }
    return candidates;
}

bool is_range_of_times(Relation table) {
    const PartitionKeyData* key = RelationGetPartitionKey(table);
    const Oid type = key->parttypid[0];
    return key->strategy == PARTITION_STRATEGY_RANGE && key->partnatts == 1 &&
           (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID) &&
           key->partopfamily[0] == get_opclass_family(GetDefaultOpClass(type, BTREE_AM_OID));
}

Slicing* slicing_by(const Stage& stage, Rel* scan) {
    if (uses_of(stage.rel, scan) != 1) return nullptr;
    Relation table = table_open(scan->relid, NoLock);
    const Exprs key = partition_key(table);
    const bool has_buckets = is_range_of_times(table);
    table_close(table, NoLock);

    const Vec<Candidate> candidates = candidates_for(stage, scan);
    auto* slicing = make<Slicing>(scan, Exprs{}, Vec<int>{}, nullptr);
    for (const Expr* part : key) {
        const Candidate* found =
            std::ranges::find_if(candidates, [&](const Candidate& other) { return equal(other.meaning, part); });
        if (found == candidates.end() && has_buckets) {
            found = std::ranges::find_if(candidates, [&](const Candidate& other) {
                return (slicing->bucket = as_bucket(other.meaning, part)) != nullptr;
            });
        }
        if (found == candidates.end()) return nullptr;
        slicing->keys.push(found->key);
        slicing->columns.push(found->column);
    }
    return slicing;
}

}  // namespace

Exprs partition_key(Relation table) {
    const PartitionKeyData* key = RelationGetPartitionKey(table);
    Exprs parts;
    for (int i = 0, next = 0; i < key->partnatts; i++) {
        parts.push(key->partattrs[i] == InvalidAttrNumber
                       ? copy(as_expr(list_nth(key->partexprs, next++)))
                       : as_expr(makeVar(1, key->partattrs[i], key->parttypid[i], key->parttypmod[i],
                                         key->parttypcoll[i], 0)));
    }
    return parts;
}

const char* plan_slicing(Program& program) {
    Stage& stage = program.top();

    if (program.stages.size() > 1)
        return "its upkeep has several steps, unlike that of a view whose method is partition";
    const char* reason = "it reads no partitioned table";
    ir::any_rel(stage.rel, [&](const Rel* scan) {
        if (scan->op != Op::Scan || !scan->inherit || get_rel_relkind(scan->relid) != RELKIND_PARTITIONED_TABLE)
            return false;
        reason = format("its rows do not follow the partition key of {}", pg::relation_name(scan->relid));
        return (program.slicing = slicing_by(stage, const_cast<Rel*>(scan))) != nullptr;
    });
    if (program.slicing == nullptr) return reason;
    stage.layout.add_lookup_index(program.slicing->columns[0]);
    return nullptr;
}

}  // namespace helios::delta
