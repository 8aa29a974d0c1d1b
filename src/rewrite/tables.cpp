// Stage 1. Rule: a table of the view stands for one of the block if both read the same relation, with or without its
// children alike, and the block reads all of it. A table that is read twice can be paired either way round.
#include "helios/pg/compat.hpp"
#include "helios/rewrite/constraints.hpp"
#include "helios/rewrite/match.hpp"

namespace helios::rewrite {
namespace {

constexpr int kMostPairings = 24;

void collect_scans(const ir::Rel* rel, Vec<const ir::Rel*>& scans) {
    if (rel->op == ir::Op::Scan) scans.push(rel);
    for (const ir::Rel* input : rel->inputs) collect_scans(input, scans);
}

bool is_whole_table(const RangeTblEntry* entry, const ir::Rel* scan) {
    return entry->rtekind == RTE_RELATION && entry->relid == scan->relid && entry->inh == scan->inherit &&
           entry->tablesample == nullptr && entry->securityQuals == NIL;
}

struct PairingSearch {
    const Block& block;
    Vec<int> tables;
    Vec<const ir::Rel*> scans = {};
    Vec<Pairing> found = {};

    void extend(Pairing& pairing) {
        const int next = pairing.size();
        if (found.size() == kMostPairings) return;
        if (next == scans.size()) {
            if (std::ranges::any_of(pairing, [](int table) { return table != 0; })) found.push(pairing);
            return;
        }
        Vec<int> choices = tables;
        choices.erase_if(
            [&](int table) { return pairing.contains(table) || !is_whole_table(block.table(table), scans[next]); });
        const auto rivals = std::count_if(scans.begin() + next, scans.end(),
                                          [&](const ir::Rel* scan) { return scan->relid == scans[next]->relid; });
        if (rivals > choices.size()) choices.push(0);
        for (const int table : choices) {
            pairing.push(table);
            extend(pairing);
            pairing.truncate(next);
        }
    }
};

// Turns the view's relational tree into a Join over the block's range table.
class Translator {
public:
    Translator(Query* tables, const Pairing& pairing) : tables_(tables), pairing_(pairing) {}

    Join* translate(const ir::Rel* rel, bool nullable) {
        if (rel->op == ir::Op::Scan) return translate_scan(rel);
        if (rel->op == ir::Op::LeftJoin || rel->op == ir::Op::FullJoin) {
            const bool full = rel->op == ir::Op::FullJoin;
            Join* left = translate(rel->inputs[0], nullable || full);
            Join* right = translate(rel->inputs[1], true);
            return make_join(full ? JOIN_FULL : JOIN_LEFT, left, right, conditions(rel));
        }
        is_plain_ &= !rel->inputs.empty();
        Join* join = make<Join>();
        for (const ir::Rel* input : rel->inputs) join = make_join(JOIN_INNER, join, translate(input, nullable), {});
        join->quals.append(conditions(rel));
        for (int i = 0; rel->op == ir::Op::Map && i < rel->columns.size(); i++) {
            Expr* value = resolve(rel->exprs[i]);
            // Below an outer join, an expression turns NULL with its row. Above, only a strict one would.
            is_plain_ &= !nullable || turns_null_with(value, all_tables(*join));
            columns_.push(rel->columns[i]);
            values_.push(value);
        }
        return join;
    }

    Expr* resolve(const Expr* expr) {
        // A subquery that stayed in an expression counts its levels differently.
        is_plain_ &= !checkExprHasSubLink(as_node(expr));
        return ir::substitute(expr, columns_, values_);
    }

    bool is_plain() const { return is_plain_; }

private:
    Join* translate_scan(const ir::Rel* scan) {
        int table = pairing_[next_scan_++];
        if (table == 0)
            table = pg::add_trusted_table(tables_, scan->relid, get_rel_relkind(scan->relid), scan->inherit);
        for (int i = 0; i < scan->columns.size(); i++) {
            columns_.push(scan->columns[i]);
            values_.push(pg::column_of(table, scan->attnums[i], pg::type_of(scan->columns[i])));
        }
        return make<Join>(Join{.tables = {table}});
    }

    Exprs conditions(const ir::Rel* rel) {
        return rel->quals.empty() ? Exprs{} : simple_conjuncts(resolve(pg::conjunction(rel->quals)));
    }

    Query* tables_;
    const Pairing& pairing_;
    int next_scan_ = 0;
    Exprs columns_;
    Exprs values_;
    bool is_plain_ = true;
};

bool is_loose(const ir::Key& key) {
    const pg::Type type = pg::type_of(key.expr);
    return !equal_means_identical(type) || key.equality != default_equality(type.oid);
}

// A sample is stored for a column that the group's key determines.
Expr* without_sample(Expr* expr) {
    const auto* call = AS(Aggref, expr);
    return call && ir::is_sample(call) ? aggregate::argument_of(call) : expr;
}

// Other values are computed again from the keys and aggregates.
bool holds_for_each_row(const Contents& contents, const Expr* expr) {
    return !contain_agg_clause(as_node(expr)) && std::ranges::none_of(contents.keys, [&](const ir::Key& key) {
        return !equal(key.expr, expr) && is_loose(key) &&
               pg::any_node(expr, [&](Node* node, int) { return equal(node, key.expr); });
    });
}

// Computed columns are not set in the groups that HAVING hides.
bool is_always_set(const delta::Program& program, const delta::Offer& offer) {
    return program.shape->having.empty() || !program.top().grouping->computed_columns.contains(offer.attnum - 1);
}

}  // namespace

Vec<Pairing> pair_tables(const Block& block, const delta::Shape& shape) {
    PairingSearch search{block, all_tables(*block.from)};
    collect_scans(shape.input, search.scans);
    Pairing pairing;
    search.extend(pairing);
    return search.found;
}

Offer make_offer(const Contents& contents, Expr* expr, Expr* column) {
    for (const ir::Key& key : contents.keys) {
        if (equal(key.expr, expr) && is_loose(key)) return {expr, column, key.equality};
    }
    return {expr, column};
}

Outcome<Instance> instantiate(const Block& block, const catalog::View& view, const delta::Program& program,
                              const Pairing& pairing) {
    const delta::Shape& shape = *program.shape;
    Query* tables = pg::empty_select();
    tables->rtable = list_copy(block.query->rtable);
    const int storage = add_storage(tables, view);
    Translator translator(tables, pairing);
    Join* from = translator.translate(shape.input, false);
    reduce_outer_joins(*from);

    Contents contents{shape.grouped, shape.keys};
    for (ir::Key& key : contents.keys) key.expr = translator.resolve(key.expr);
    for (const delta::Offer& offer : shape.offers) {
        if (!is_always_set(program, offer)) continue;
        Expr* expr = without_sample(translator.resolve(offer.expr));
        if (!IsA(expr, Aggref) && !holds_for_each_row(contents, expr)) continue;
        Expr* column = column_of(rt_fetch(storage, tables->rtable), storage, offer.attnum);
        contents.offers.push(make_offer(contents, expr, relabeled(column, pg::type_of(expr))));
    }
    if (!translator.is_plain()) {
        return Reason{"the view has a subquery that cannot be merged into it, so it answers only its own query"};
    }
    return Instance{tables->rtable, storage, from, contents};
}

}  // namespace helios::rewrite
