#include "helios/delta/reference.hpp"

namespace helios::delta {
namespace {

using ir::Op;
using ir::Rel;
using Pair = Reference::Pair;

Rel* scan_in(Rel* input) { return input->op == Op::Select && input->inputs.size() == 1 ? input->inputs[0] : input; }

Expr* without_relabeling(Expr* expr) { return IsA(expr, RelabelType) ? castNode(RelabelType, expr)->arg : expr; }

bool is_integer(const Expr* column) {
    const Oid type = pg::type_of(column).oid;
    return type == INT2OID || type == INT4OID || type == INT8OID;
}

// The pair, if the condition equates `own` to one of `others` by the equality under which `own` is unique.
std::optional<Pair> pair_in(const Expr* qual, Expr* own, const Exprs& others) {
    const OpExpr* test = ir::as_equality(qual);
    if (test == nullptr || !ir::agrees_with(test, ir::key_of(own))) return std::nullopt;
    const std::span<Expr*> sides = each<Expr>(test->args);
    const int side = ir::same_column(without_relabeling(sides[0]), own) ? 0 : 1;
    Expr* referring = without_relabeling(sides[1 - side]);
    if (!ir::same_column(without_relabeling(sides[side]), own) || ir::position(others, referring) < 0)
        return std::nullopt;
    if (is_integer(own) && is_integer(referring)) return Pair{own, referring, InvalidOid};
    const Oid type = pg::type_of(sides[0]).oid;
    if (type != pg::type_of(sides[1]).oid || !op_hashjoinable(test->opno, type)) return std::nullopt;
    return Pair{own, referring, test->opno};
}

std::optional<Vec<Pair>> pairs_for(const pg::Columns& key, const Rel* scan, const Exprs& others, const Exprs& quals) {
    Vec<Pair> pairs;
    for (const AttrNumber attnum : key) {
        const auto place = static_cast<int>(std::ranges::find(scan->attnums, attnum) - scan->attnums.begin());
        std::optional<Pair> pair;
        for (int i = 0; place < scan->attnums.size() && i < quals.size() && !pair; i++)
            pair = pair_in(quals[i], scan->columns[place], others);
        if (!pair) return std::nullopt;
        pairs.push(*pair);
    }
    return pairs;
}

Vec<pg::Type> types_of(const Vec<Pair>& pairs) {
    Vec<pg::Type> types;
    for (const Pair& pair : pairs) types.push(is_integer(pair.own) ? pg::Type{INT8OID} : pg::type_of(pair.own));
    return types;
}

Vec<Oid> equalities_of(const Vec<Pair>& pairs) {
    Vec<Oid> equalities;
    for (const Pair& pair : pairs) equalities.push(pair.equality);
    return equalities;
}

}  // namespace

Reference::KeyReader::KeyReader(const Exprs& columns, const Vec<Pair>& pairs, Expr* Pair::* side)
    : key_(Row::allocate(pairs.size())) {
    for (const Pair& pair : pairs) {
        places_.push(ir::position(columns, pair.*side));
        types_.push(pg::type_of(pair.*side).oid);
    }
}

Row Reference::KeyReader::operator()(Row row) const {
    for (int i = 0; i < places_.size(); i++) {
        key_.set(i, row, places_[i]);
        if (types_[i] == INT2OID) key_.values[i] = Int64GetDatum(DatumGetInt16(key_.values[i]));
        if (types_[i] == INT4OID) key_.values[i] = Int64GetDatum(DatumGetInt32(key_.values[i]));
    }
    return key_;
}

const Reference* Reference::find(Run& run, const Exprs& columns, Rel* input, const Exprs& quals) {
    Rel* scan = scan_in(input);
    if (scan->op != Op::Scan || !run.has_changes(scan)) return nullptr;
    for (const pg::Columns& key : run.unique_keys(scan)) {
        const std::optional<Vec<Pair>> pairs = pairs_for(key, scan, columns, quals);
        const Change change = pairs ? run.change(scan) : std::nullopt;
        if (change && change->rel->buffer->is_in_memory()) return make<Reference>(run, columns, input, *change, *pairs);
    }
    return nullptr;
}

Reference::Reference(Run& run, const Exprs& columns, Rel* input, const Term& change, const Vec<Pair>& pairs)
    : run_(run),
      columns_(columns),
      referring_key_(columns, pairs, &Pair::referring),
      key_types_(types_of(pairs)),
      identity_(key_types_, equalities_of(pairs)),
      changed_keys_(identity_, key_types_),
      removed_keys_(identity_, key_types_) {
    Exprs quals{pg::call(F_INT8LT, {change.weight, pg::int8_const(0)})};
    quals.append(input->quals);
    removed_ = run.collect_as_is(input->needed, {ir::make_select({change.rel}, quals), change.weight});

    const auto note_keys = [&](const Term& rows, aggregate::Grouper& keys) {
        const KeyReader key_of(rows.rel->columns, pairs, &Pair::own);
        keys.never_spill();
        rows.rel->buffer->each([&](Row row) { keys.add(key_of(row), 1); });
    };
    note_keys(change, changed_keys_);
    if (removed_) note_keys(*removed_, removed_keys_);
}

Reference::Parts Reference::split(Fn<void(ChangeSink)> rows) const {
    const auto meets_table = [&](Row row) { return changed_keys_.weight_of(referring_key_(row)) == 0; };
    const auto meeting_any = [&](ChangeSink sink) {
        rows([&](Row row, int64 weight) {
            if (meets_table(row) || removed_keys_.weight_of(referring_key_(row)) != 0) sink(row, weight);
        });
    };
    Parts parts;
    parts.meeting_table = run_.collect_as_is(columns_, [&](ChangeSink to_table) {
        parts.meeting_removed = run_.collect_as_is(columns_, [&](ChangeSink to_removed) {
            aggregate::consolidate(pg::types_of(columns_), meeting_any, [&](Row row, int64 weight) {
                (meets_table(row) ? to_table : to_removed)(row, weight);
            });
        });
    });
    return parts;
}

}  // namespace helios::delta
