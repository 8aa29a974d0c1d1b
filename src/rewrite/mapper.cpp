// Stage 6. Rule: an expression is computed from the largest parts of it that are stored. A column that is not stored
// comes from an identical column or constant, or else from its table, joined back on a stored unique key.
// A group key that has several spellings serves only where it is compared as the view compared it.
#include "helios/rewrite/mapper.hpp"

#include "helios/rewrite/constraints.hpp"

namespace helios::rewrite {

Mapper::Mapper(const Instance& view, const Facts& facts, Needs& needs, bool may_join_back)
    : view_(view),
      facts_(facts),
      needs_(needs),
      may_join_back_(may_join_back),
      covered_(all_tables(*view.from)),
      offers_(view.contents.offers) {
    for (Offer& offer : offers_) {
        offer.expr = facts.canonical(offer.expr);
        buckets_.append(Bucket::of(offer));
    }
}

// Prefers a column with one spelling.
const Offer* Mapper::find(const Expr* expr) const {
    const Expr* wanted = nullptr;
    const Offer* found = nullptr;
    for (const Offer& offer : offers_) {
        if (nodeTag(offer.expr) != nodeTag(expr)) continue;
        if (wanted == nullptr) wanted = facts_.canonical(expr);
        if (!equal(offer.expr, wanted)) continue;
        if (!OidIsValid(offer.loose_equality)) return &offer;
        found = &offer;
    }
    return found;
}

Expr* Mapper::stored(const Aggref* aggregate) const {
    const Offer* offer = find(as_expr(aggregate));
    return offer ? copy(offer->column) : nullptr;
}

Expr* Mapper::tentatively(Fn<Expr*()> work) {
    const Needs before = needs_;
    Expr* result = work();
    if (result == nullptr) needs_ = before;
    return result;
}

Expr* Mapper::map(const void* expr) {
    bool failed = false;
    Node* mapped = pg::mutate(expr, [&](Node* node, int depth) -> Node* {
        const Var* var = AS(Var, node);
        if (var == nullptr) return depth == 0 && !failed ? as_node(map_part(as_expr(node))) : nullptr;
        if (static_cast<int>(var->varlevelsup) != depth || !covered_.contains(var->varno)) return nullptr;
        Expr* value = failed ? nullptr : map_column(pg::column_of(var->varno, var->varattno, pg::type_of(var)));
        failed |= value == nullptr;
        return failed ? node : lowered(relabeled(value, pg::type_of(var)), depth);
    });
    return failed ? nullptr : as_expr(mapped);
}

// Null where the expression's operands are to be mapped one by one.
Expr* Mapper::map_part(Expr* expr) {
    if (IsA(expr, Const) || IsA(expr, List) || IsA(expr, Aggref)) return nullptr;
    if (const Offer* offer = find(expr); offer != nullptr && !OidIsValid(offer->loose_equality)) {
        return relabeled(copy(offer->column), pg::type_of(expr));
    }
    for (const Bucket& bucket : buckets_) {
        if (find(bucket.source()) != nullptr) continue;
        if (Expr* value = bucket.compute(facts_.canonical(expr), needs_.preconditions, needs_.gaps)) return value;
    }
    return map_loose_test(expr);
}

Expr* Mapper::map_loose(Expr* expr, Oid comparer) const {
    const Offer* offer = find(expr);
    if (offer == nullptr) offer = find(without_relabel(expr));
    if (offer == nullptr || !OidIsValid(offer->loose_equality) ||
        pg::type_of(expr).collation != pg::type_of(offer->expr).collation) {
        return nullptr;
    }
    const bool agrees = !OidIsValid(comparer) || equality_ops_are_compatible(comparer, offer->loose_equality) ||
                        equality_ops_are_compatible(get_negator(comparer), offer->loose_equality);
    return agrees ? relabeled(copy(offer->column), pg::type_of(expr)) : nullptr;
}

Expr* Mapper::map_compared(Expr* expr, Oid comparer) {
    Expr* loose = map_loose(expr, comparer);
    return loose ? loose : map(expr);
}

Expr* Mapper::map_loose_test(Expr* expr) {
    if (const auto* test = AS(NullTest, expr)) {
        Expr* value = map_loose(test->arg, InvalidOid);
        if (value == nullptr) return nullptr;
        NullTest* mapped = copy(test);
        mapped->arg = value;
        return as_expr(mapped);
    }
    const auto map_operands = [&](const auto* test) -> Expr* {
        const auto is_loose = [&](Expr* operand) {
            return pg::type_of(operand).collation == test->inputcollid && map_loose(operand, test->opno) != nullptr;
        };
        if (std::ranges::none_of(each<Expr>(test->args), is_loose)) return nullptr;
        auto* mapped = copy(test);
        for (Expr*& operand : each<Expr>(mapped->args)) {
            operand = is_loose(operand) ? map_loose(operand, test->opno) : map(operand);
            if (operand == nullptr) return nullptr;
        }
        return as_expr(mapped);
    };
    if (const auto* test = AS(OpExpr, expr)) return map_operands(test);
    if (const auto* test = AS(ScalarArrayOpExpr, expr)) return map_operands(test);
    return nullptr;
}

Expr* Mapper::available_copy(Expr* column) const {
    if (const Offer* offer = find(column); offer && !OidIsValid(offer->loose_equality)) return offer->column;
    for (Expr* value : facts_.copies_of(column)) {
        if (!uses_table(value, covered_) || uses_table(value, needs_.tables)) return value;
    }
    return uses_table(column, needs_.tables) ? column : nullptr;
}

Expr* Mapper::map_column(Expr* column) {
    if (Expr* value = available_copy(column)) return value;
    if (join_back(castNode(Var, column)->varno)) return column;
    missing_ = column;
    return nullptr;
}

bool Mapper::join_back(int table) {
    if (!may_join_back_ || !view_.from->tables.contains(table)) return false;
    const RangeTblEntry* entry = rt_fetch(table, view_.range_table);
    for (const Columns& key : unique_keys(entry)) {
        Exprs quals;
        for (const AttrNumber attnum : key) {
            Expr* column = column_of(entry, table, attnum);
            const pg::Type type = pg::type_of(column);
            // The storage must identify the row by itself: a condition that the block adds might rely on the join.
            const Offer* offer = find(column);
            if (offer == nullptr || !facts_.is_not_null(column)) break;
            if (OidIsValid(offer->loose_equality) && offer->loose_equality != default_equality(type.oid)) break;
            quals.push(equality(column, copy(offer->column)));
        }
        if (quals.size() < key.size()) continue;
        needs_.tables.push(table);
        needs_.quals.append(quals);
        return true;
    }
    return false;
}

Reason Mapper::reason() const {
    if (find(missing_) != nullptr) {
        return view_.reason("the view groups together values of {} that the query can tell apart", missing_);
    }
    return view_.reason(
        view_.contents.grouped ? "the view lacks column {} among its group keys" : "the view lacks column {}",
        missing_);
}

}  // namespace helios::rewrite
