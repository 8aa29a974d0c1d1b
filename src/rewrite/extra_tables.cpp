// Stage 3. Rule: a table that only the view has may be ignored if joining it neither repeats nor loses a row.
// A left join on a unique key does neither. An inner join on a foreign key loses just the rows where the key is NULL,
// which stays behind as a condition of the view, provided that nothing else is asked of the table.
#include "helios/rewrite/constraints.hpp"
#include "helios/rewrite/match.hpp"

namespace helios::rewrite {
namespace {

struct Column {
    int table;
    AttrNumber attnum;

    bool is(const Expr* expr) const {
        const Var* var = as_own_var(expr);
        return var != nullptr && var->varno == table && var->varattno == attnum;
    }
};

// Removes the condition that joins a column to the one that it references, and returns it with the latter on the left.
std::optional<Comparison> take_link(Exprs& quals, Column from, Column to) {
    std::optional<Comparison> link;
    quals.erase_if([&](const Expr* qual) {
        return std::ranges::any_of(comparisons_in(qual), [&](const Comparison& test) {
            const bool joins = test.is_equality() && to.is(test.left) && from.is(without_relabel(test.right));
            if (joins) link = test;
            return joins;
        });
    });
    return link;
}

// The guard can vouch for a key only while it hears of the writes to both tables.
Vec<ForeignKey> watched_keys(const Instance& view, int from, int to) {
    const RangeTblEntry* referencing = rt_fetch(from, view.range_table);
    const RangeTblEntry* referenced = rt_fetch(to, view.range_table);
    if (!view.watched.contains(referencing->relid) || !view.watched.contains(referenced->relid)) return {};
    return foreign_keys(referencing, referenced);
}

bool is_read(const Join& join, const Vec<int>& tables) { return uses_table(to_list(all_quals(join)), tables); }

bool has_one_partner(const Instance& view, const Join& side) {
    if (side.tables.size() != 1 || !side.full_joins.empty()) return false;
    const int table = side.tables[0];
    const Vec<Comparison> comparisons = comparisons_in(side.quals);
    const auto is_fixed = [&](AttrNumber attnum) {
        return std::ranges::any_of(comparisons, [&](const Comparison& test) {
            return test.is_equality() && Column{table, attnum}.is(test.left) &&
                   !uses_table(test.right, all_tables(side));
        });
    };
    return std::ranges::any_of(unique_keys(rt_fetch(table, view.range_table)),
                               [&](const Columns& key) { return std::ranges::all_of(key, is_fixed); }) &&
           std::ranges::all_of(side.optional, [&](const Join* inner) { return has_one_partner(view, *inner); });
}

bool remove_left_join(Instance& view, Join& join) {
    const Vec<Join*> sides = join.optional;
    for (Join* side : sides) {
        const Vec<int> tables = all_tables(*side);
        if (std::ranges::all_of(tables, [&](int table) { return table > view.storage; }) &&
            has_one_partner(view, *side)) {
            join.optional.erase_if([&](const Join* other) { return other == side; });
            if (!is_read(*view.from, tables)) return true;
            join.optional = sides;
        }
        if (remove_left_join(view, *side)) return true;
    }
    return false;
}

// The referenced key is identical to the referencing one, which therefore takes its place.
bool remove_referenced_table(Instance& view, int from, int to, const ForeignKey& key) {
    Join* rest = make<Join>(*view.from);
    Contents contents = view.contents;
    for (int i = 0; i < key.from.size(); i++) {
        const std::optional<Comparison> link = take_link(rest->quals, {from, key.from[i]}, {to, key.to[i]});
        if (!link) return false;
        if (!is_never_null(rt_fetch(from, view.range_table), key.from[i]))
            rest->quals.push(pg::null_test(without_relabel(link->right), IS_NOT_NULL));
        Expr* value = identical_value(*link);
        if (value == nullptr) continue;
        const auto substitute = [&](Expr* expr) {
            return replace(expr, link->left, relabeled(value, pg::type_of(link->left)));
        };
        rest = with_quals(*rest, substitute);
        for (Offer& offer : contents.offers) offer.expr = substitute(offer.expr);
        for (ir::Key& group_key : contents.keys) group_key.expr = substitute(group_key.expr);
    }
    if (is_read(*rest, {to})) return false;
    rest->tables.erase_if([&](int table) { return table == to; });
    view.from = rest;
    view.contents = contents;
    view.foreign_keys.push_unique(key.constraint);
    return true;
}

bool remove_inner_join(Instance& view) {
    for (const int to : view.from->tables) {
        for (const int from : view.from->tables) {
            if (to <= view.storage || from == to) continue;
            for (const ForeignKey& key : watched_keys(view, from, to)) {
                if (remove_referenced_table(view, from, to, key)) return true;
            }
        }
    }
    return false;
}

// Whether the side is joined on this key alone, which is never NULL.
bool always_finds_partner(const Instance& view, int from, const Join& side, const ForeignKey& key) {
    Exprs quals = side.quals;
    for (int i = 0; i < key.from.size(); i++) {
        if (!is_never_null(rt_fetch(from, view.range_table), key.from[i]) ||
            !take_link(quals, {from, key.from[i]}, {side.tables[0], key.to[i]}))
            return false;
    }
    return quals.empty();
}

Oid key_followed_by(const Instance& view, const Join& join, const Join& side) {
    for (const int from : join.tables) {
        for (const ForeignKey& key : watched_keys(view, from, side.tables[0])) {
            if (always_finds_partner(view, from, side, key)) return key.constraint;
        }
    }
    return InvalidOid;
}

}  // namespace

bool tighten_left_join(Instance& view, Join& join, const Vec<int>& tables) {
    for (int i = 0; i < join.optional.size(); i++) {
        const Join& side = *join.optional[i];
        if (side.tables.size() != 1 || !side.full_joins.empty() || !tables.contains(side.tables[0])) continue;
        if (const Oid key = key_followed_by(view, join, side); OidIsValid(key)) {
            view.foreign_keys.push_unique(key);
            make_inner(join, i);
            return true;
        }
    }
    return false;
}

Reason remove_extra_tables(Instance& view) {
    while (remove_left_join(view, *view.from) || remove_inner_join(view)) CHECK_FOR_INTERRUPTS();
    for (const int table : all_tables(*view.from)) {
        if (table <= view.storage) continue;
        return view.reason(
            "the view also joins {}, which only an unfiltered foreign key or a left join on a unique key "
            "would make harmless",
            pg::reference_to(table));
    }
    return {};
}

}  // namespace helios::rewrite
