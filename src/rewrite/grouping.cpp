// Stage 7. Rules: where each of the block's groups is one stored row, any stored aggregate is simply read. Otherwise
// stored rows are grouped again, and each aggregate is combined from theirs.
#include "helios/rewrite/aggregates.hpp"

namespace helios::rewrite {
namespace {

// Rewrites the expressions that are computed after grouping.
class GroupedOutputs {
public:
    GroupedOutputs(const Block& block, Mapper& mapper) : query_(block.query), mapper_(mapper) {}

    Reason map_keys() {
        for (auto* clause : each<SortGroupClause>(query_->groupClause)) {
            Expr* key = get_sortgroupclause_tle(clause, query_->targetList)->expr;
            Expr* value = mapper_.map_compared(folded(key), clause->eqop);
            if (value == nullptr) return mapper_.reason();
            if (query_->groupingSets != NIL && (tables_in(value).empty() || has_equal(values_, value))) return kMerged;
            keys_.push(key);
            values_.push(relabeled(value, pg::type_of(key)));
        }
        return {};
    }

    Reason map_into(Query* query, Fn<Expr*(const Aggref*)> compute) {
        failure_ = {};
        List* targets = castNode(List, map(query_->targetList, compute));
        Node* having = map(query_->havingQual, compute);
        if (failure_) return failure_;
        query->targetList = targets;
        query->havingQual = having;
        return {};
    }

private:
    // The planner recognises a key of a grouping set by its expression, so no other may come to look like one.
    static constexpr Reason kMerged{"two of the query's grouping keys would be the same column of the view"};

    Node* map(const void* tree, Fn<Expr*(const Aggref*)> compute) {
        return pg::mutate(tree, [&](Node* node, int depth) -> Node* {
            const Var* var = AS(Var, node);
            if (failure_) return node;
            if (var != nullptr ? static_cast<int>(var->varlevelsup) != depth : depth > 0) return nullptr;
            Expr* expr = var ? pg::column_of(var->varno, var->varattno, pg::type_of(var)) : as_expr(node);
            Expr* value = map_part(expr, compute);
            if (query_->groupingSets != NIL && value != nullptr && depth > 0 && !IsA(value, Var)) failure_ = kMerged;
            return value ? lowered(value, depth) : nullptr;
        });
    }

    Expr* map_part(Expr* expr, Fn<Expr*(const Aggref*)> compute) {
        for (int i = 0; i < keys_.size(); i++) {
            if (equal(keys_[i], expr)) return values_[i];
        }
        if (query_->groupingSets != NIL && looks_like_key(expr)) failure_ = kMerged;
        if (!IsA(expr, Aggref) && !IsA(expr, Var)) return nullptr;
        const bool is_stored = IsA(expr, Aggref) && mapper_.view().contents.grouped;
        Expr* value = is_stored ? compute(castNode(Aggref, folded(expr))) : mapper_.map(folded(expr));
        if (value != nullptr) return relabeled(value, pg::type_of(expr));
        failure_ = is_stored ? missing_aggregate(expr) : mapper_.reason();
        return nullptr;
    }

    bool looks_like_key(Expr* expr) const {
        return std::ranges::any_of(values_, [&](Expr* value) {
            if (IsA(value, Var) || nodeTag(value) != nodeTag(expr) || has_aggregate(expr)) return false;
            return equal(mapper_.tentatively([&] { return mapper_.map(folded(expr)); }), value);
        });
    }

    static bool has_aggregate(const Expr* expr) {
        return pg::any_node(expr, [](Node* node, int) { return IsA(node, Aggref) || IsA(node, GroupingFunc); });
    }

    Reason missing_aggregate(Expr* call) const {
        const bool is_there = mapper_.stored(castNode(Aggref, folded(call))) != nullptr;
        return mapper_.view().reason(
            is_there ? "{} cannot be combined from the view's finer groups" : "the view lacks {}", call);
    }

    const Query* query_;
    Mapper& mapper_;
    Exprs keys_;
    Exprs values_;
    Reason failure_;
};

// HAVING never saw the groups that WHERE removes, and must not fail on them now.
void turn_groups_into_rows(Query* query, Exprs& quals) {
    Expr* kept = pg::conjunction(quals);
    const bool filters = !quals.empty();
    for (Expr* condition : simple_conjuncts(std::exchange(query->havingQual, nullptr))) {
        quals.push(filters && pg::may_fail(condition) ? pg::case_when(kept, condition) : condition);
    }
    query->groupClause = NIL;
    query->hasAggs = false;
}

// A view with no keys has its row even when there was nothing to aggregate.
Reason skip_empty_row(const Mapper& mapper, Exprs& quals) {
    Expr* rows = mapper.stored(pg::count_rows());
    if (rows == nullptr) return {"the view lacks count(*)"};
    quals.push(pg::builtin_operator(">", rows, pg::int8_const(0)));
    return {};
}

bool calls_grouping(const Query* query) {
    const auto is_call = [](Node* node, int) { return IsA(node, GroupingFunc); };
    return pg::any_node(query->targetList, is_call) || pg::any_node(query->havingQual, is_call);
}

Outcome<const char*> compute_rows(Mapper& mapper, Query* query) {
    for (auto* target : each<TargetEntry>(query->targetList)) {
        const SortGroupClause* key = get_sortgroupref_clause_noerr(target->ressortgroupref, query->distinctClause);
        Expr* value = key ? mapper.map_compared(folded(target->expr), key->eqop) : mapper.map(folded(target->expr));
        if (value == nullptr) return mapper.reason();
        target->expr = relabeled(value, pg::type_of(target->expr));
    }
    return mapper.view().contents.grouped ? "distinct keys" : "rows";
}

}  // namespace

Outcome<const char*> compute_outputs(const Block& block, Mapper& mapper, Grain grain, Query* query, Exprs& quals) {
    const Contents& contents = mapper.view().contents;
    const bool is_keyless = contents.grouped && contents.keys.empty();
    if (const Reason failure = is_keyless && !grain.is_one_row ? skip_empty_row(mapper, quals) : Reason{})
        return failure;
    if (!block.is_grouped()) return compute_rows(mapper, query);

    GroupedOutputs outputs(block, mapper);
    if (const Reason failure = outputs.map_keys()) return failure;
    Aggregator aggregator(block, mapper, grain);
    const bool needs_no_grouping =
        grain.is_one_row || (grain.is_same && query->groupClause != NIL && !calls_grouping(query));
    if (needs_no_grouping && !outputs.map_into(query, [&](const Aggref* call) { return aggregator.read(call); })) {
        turn_groups_into_rows(query, quals);
        return "groups";
    }
    if (const Reason failure = outputs.map_into(query, [&](const Aggref* call) { return aggregator.regroup(call); })) {
        return failure;
    }
    if (const Reason failure = grain.is_one_row ? skip_empty_row(mapper, quals) : Reason{}) return failure;
    query->hasAggs |= query->groupClause == NIL && query->groupingSets == NIL;
    return contents.grouped ? "roll-up" : "aggregation";
}

}  // namespace helios::rewrite
