// The stages of matching, in order.

#include "helios/rewrite/mapper.hpp"
#include "helios/rewrite/settings.hpp"

namespace helios::rewrite {
namespace {

// The optional side of the block that holds all of the paired tables, or else its whole FROM clause.
Block host_of(const Block& block, const Pairing& pairing) {
    for (Join* side : block.from->optional) {
        const Vec<int> tables = all_tables(*side);
        if (std::ranges::all_of(pairing, [&](int table) { return table == 0 || tables.contains(table); })) {
            return {block.query, side, block.counts_duplicates};
        }
    }
    return block;
}

// The order of a union's rows would tell which of them pass the view's conditions.
bool may_read_columns(List* range_table, const Exprs& conditions) {
    return std::ranges::all_of(columns_in(to_list(conditions)), [&](Expr* column) {
        const Var* var = castNode(Var, column);
        const Oid relid = rt_fetch(var->varno, range_table)->relid;
        return pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
               pg_attribute_aclcheck(relid, var->varattno, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
    });
}

// The conditions that the view leaves to be tested, which may rely only on what it guarantees.
Outcome<Join*> remaining_conditions(const Instance& view, Join rest, Needs& needs) {
    const Facts guaranteed(view.range_table, *view.from);
    Mapper mapper(view, guaranteed, needs, settings.partial_matching);
    rest.quals.erase_if([&](const Expr* qual) { return guaranteed.imply(qual); });
    bool failed = false;
    Join* from = with_quals(rest, [&](Expr* qual) {
        Expr* mapped = failed ? nullptr : mapper.map(qual);
        failed = mapped == nullptr;
        return mapped;
    });
    if (failed) return mapper.reason();
    from->quals.append(view.filters);
    from->quals.append(std::exchange(needs.quals, {}));
    return from;
}

class Matcher {
public:
    Matcher(const Block& block, const catalog::View& view, const delta::Program& program, const Pairing& pairing)
        : block_(block),
          host_(host_of(block, pairing)),
          view_(view),
          program_(program),
          pairing_(pairing),
          facts_(block.query->rtable, *host_.from) {}

    Outcome<Alternative> match(bool may_split) {
        Outcome<Instance> instance = instantiate(block_, view_, program_, pairing_);
        if (!instance) return instance.reason;
        Instance& view = instance.value;
        if (view.contents.grouped && !block_.is_grouped() && block_.counts_duplicates) {
            return Reason{"the view holds groups, and the query needs the rows"};
        }
        if (program_.fully_captured) view.watched = view_.relations;
        Join tighter = *block_.from;
        Outcome<Alternative> result =
            !is_optional() && tighten_left_join(view, tighter, view.from->tables)
                ? Matcher({block_.query, &tighter, block_.counts_duplicates}, view_, program_, pairing_)
                      .match(may_split)
                : run_stages(view, may_split);
        result.value.premises.add({.foreign_keys = view.foreign_keys});
        return result;
    }

private:
    bool is_optional() const { return host_.from != block_.from; }

    Outcome<Alternative> run_stages(Instance& view, bool may_split) const {
        while (tighten_left_join(view, *view.from, host_.from->tables)) CHECK_FOR_INTERRUPTS();
        narrow_outer_joins(host_, facts_, view);
        if (const Reason reason = remove_extra_tables(view)) return reason;
        const Outcome<Join*> rest = align_joins(host_, view);
        if (!rest) return rest.reason;
        if (!settings.partial_matching && (is_optional() || !all_tables(*rest.value).empty())) {
            return Reason{"the view covers only some of the query's tables, and helios.partial_matching is off"};
        }
        const Subsumption proof = subsume(host_, facts_, view);
        Outcome<Alternative> whole = proof.unproven.empty()
                                         ? compensate(view, *rest.value, proof.preconditions)
                                         : view.reason("the view holds only {}", pg::conjunction(proof.unproven));
        if (whole || !may_split || is_optional()) return whole;
        const Outcome<Alternative> parts = match_in_parts(view, proof.unproven);
        return parts ? parts : whole;
    }

    Outcome<Alternative> compensate(const Instance& view, Join rest, const Exprs& preconditions) const {
        Needs needs{{}, {}, preconditions};
        const Outcome<Join*> host = remaining_conditions(view, rest, needs);
        if (!host) return host.reason;
        rest.quals = host.value->quals;
        if (!is_optional()) return finish(view, facts_, grain_of(view, rest), *host.value, *host.value, needs);
        if (view.contents.grouped && view.contents.keys.empty()) return Reason{"the view has no group keys to join on"};

        const Instance optional = as_optional(block_, view, *host_.from);
        Join others = *block_.from;
        const auto position =
            static_cast<int>(std::ranges::find(others.optional, host_.from) - others.optional.begin());
        others.optional[position] = make<Join>();
        const Outcome<Join*> from = remaining_conditions(optional, others, needs);
        if (!from) return from.reason;
        from.value->optional[position] = host.value;
        return finish(optional, Facts(view.range_table, *block_.from), {false, false}, *from.value, *host.value, needs);
    }

    // The outputs may rely on all of the block's conditions. The storage joins `host`, which is part of `from`.
    Outcome<Alternative> finish(const Instance& view, const Facts& facts, Grain grain, Join& from, Join& host,
                                Needs& needs) const {
        Query* query = copy(block_.query);
        Mapper mapper(view, facts, needs, settings.partial_matching);
        const Outcome<const char*> kind = compute_outputs(block_, mapper, grain, query, from.quals);
        if (!kind) return kind.reason;

        Vec<const char*> steps{kind.value};
        if (!all_tables(from).empty()) steps.push("joined to other tables");
        if (!needs.tables.empty()) steps.push("joined back");
        host.tables.push(add_storage(query, view_));
        Premises premises{needs.preconditions};
        premises.add(premises_of(needs.gaps, host.quals, query->rtable, view.storage));
        host.tables.append(needs.tables);
        host.quals.append(needs.quals);
        if (!needs.tables.empty()) host.quals = after_own_conditions(needs.tables, host.quals);
        finish_query(query, from);
        return Alternative{query, join(steps, ", "), premises};
    }

    // A table that is joined back has rows that the view does not, which an expression may fail on.
    Exprs after_own_conditions(const Vec<int>& tables, const Exprs& quals) const {
        Exprs all = host_.from->quals;
        all.erase_if([&](const Expr* qual) {
            const Exprs columns = columns_in(qual);
            const auto is_elsewhere = [&](Expr* column) { return !tables.contains(castNode(Var, column)->varno); };
            return columns.empty() || checkExprHasSubLink(as_node(qual)) || std::ranges::any_of(columns, is_elsewhere);
        });
        for (Expr* qual : quals) {
            if (std::ranges::none_of(all, [&](const Expr* known) { return equal(known, qual); })) all.push(qual);
        }
        return all;
    }

    Grain grain_of(const Instance& view, const Join& rest) const {
        const Query* query = block_.query;
        if (!view.contents.grouped || !block_.is_grouped() || query->groupingSets != NIL || !rest.optional.empty() ||
            !rest.full_joins.empty()) {
            return {false, false};
        }
        Exprs keys;
        for (auto* clause : each<SortGroupClause>(query->groupClause)) {
            Expr* key = folded(get_sortgroupclause_tle(clause, query->targetList)->expr);
            if (expression_returns_set(as_node(key))) return {false, false};
            if (clause->eqop == default_equality(pg::type_of(key).oid)) keys.push(key);
        }
        const auto is_default = [](const ir::Key& key) {
            return key.equality == default_equality(pg::type_of(key.expr).oid);
        };
        const bool is_same =
            std::ranges::all_of(view.contents.keys, is_default) &&
            Facts(view.range_table, *block_.from).determine(keys, ir::exprs_of(view.contents.keys), rest.tables);
        const bool has_keys = query->groupClause != NIL || !view.contents.keys.empty();
        return {is_same, !has_keys && rest.tables.empty() && rest.quals.empty()};
    }

    // The tables supply the rows that fail the view's conditions, and those in buckets that a range cuts through.
    Outcome<Alternative> match_in_parts(const Instance& view, const Exprs& unproven) const {
        const Reason useless{"the view holds no part of the query's rows"};
        if (pg::may_fail(to_list(unproven)) || facts_.refute(unproven) || !may_read_columns(view.range_table, unproven))
            return useless;
        Split split;
        split_by_conditions(facts_, unproven, split);
        const Facts guaranteed(view.range_table, *view.from);
        Needs needs;
        Mapper mapper(view, guaranteed, needs, false);
        for (Expr* qual : block_.from->quals) {
            if (mapper.buckets().empty() || guaranteed.imply(qual) || mapper.map(qual) != nullptr) continue;
            std::ranges::find_if(mapper.buckets(),
                                 [&](const Bucket& bucket) { return bucket.split(guaranteed, qual, split); });
        }
        if (split.covered.empty()) return useless;
        return unite(block_, split,
                     [&](const Block& part) { return Matcher(part, view_, program_, pairing_).match(false); });
    }

    const Block& block_;
    Block host_;
    const catalog::View& view_;
    const delta::Program& program_;
    const Pairing& pairing_;
    Facts facts_;  // of the host
};

Outcome<Alternative> match_any_pairing(const Block& block, const catalog::View& view, const delta::Program& program,
                                       bool may_split, Budget& budget) {
    // Translating even the smallest view takes about as long as this many nodes.
    constexpr int kFixedWork = 40;
    const int64 work = kFixedWork + size_of(to_list(all_quals(*block.from))) + size_of(block.query->targetList);
    Reason first;
    for (const Pairing& pairing : pair_tables(block, *program.shape)) {
        CHECK_FOR_INTERRUPTS();
        if (!budget.spend(work)) return Reason{kOverBudget};
        Outcome<Alternative> outcome = Matcher(block, view, program, pairing).match(may_split);
        if (outcome) return outcome;
        if (!first) first = outcome.reason;
    }
    return first ? first : Reason{kOtherTables};
}

}  // namespace

Outcome<Alternative> match_shape(const Block& block, const catalog::View& view, const delta::Program& program,
                                 bool may_split, Budget& budget) {
    if (ir::any_rel(program.shape->input, [](const ir::Rel* rel) { return rel->op == ir::Op::LeftJoin; })) {
        if (const std::optional<Block> variant = with_anti_joins(block)) {
            if (Outcome<Alternative> outcome = match_any_pairing(*variant, view, program, may_split, budget))
                return outcome;
        }
    }
    return match_any_pairing(block, view, program, may_split, budget);
}

}  // namespace helios::rewrite
