// The stages of matching, in order.
#include "helios/pg/compat.hpp"
#include "helios/rewrite/mapper.hpp"
#include "helios/rewrite/settings.hpp"

namespace helios::rewrite {
namespace {

class Matcher {
public:
    Matcher(const Block& block, const catalog::View& view, const delta::Program& program, const Pairing& pairing)
        : block_(block), view_(view), program_(program), pairing_(pairing), facts_(block.query->rtable, *block.from) {}

    Outcome<Alternative> match(bool may_split) {
        Outcome<Instance> instance = instantiate(block_, view_, program_, pairing_);
        if (!instance) return instance.reason;
        Instance& view = instance.value;
        if (view.contents.grouped && !block_.is_grouped() && block_.counts_duplicates) {
            return Reason{"the view holds groups, and the query needs the rows"};
        }
        narrow_outer_joins(facts_, view);
        if (const Reason reason = remove_extra_tables(view)) return reason;
        const Outcome<Join*> rest = align_joins(block_, view);
        if (!rest) return rest.reason;
        if (!settings.partial_matching && !all_tables(*rest.value).empty()) {
            return Reason{"the view covers only some of the query's tables, and helios.partial_matching is off"};
        }
        const Subsumption proof = subsume(block_, facts_, view);
        const Outcome<Alternative> whole = proof.unproven.empty()
                                               ? compensate(view, *rest.value, proof.preconditions)
                                               : view.reason("the view holds only {}", pg::conjunction(proof.unproven));
        if (whole || !may_split) return whole;
        const Outcome<Alternative> parts = match_in_parts(view, proof.unproven);
        return parts ? parts : whole;
    }

private:
    // The remaining conditions may rely only on what the view guarantees, and the outputs on those conditions too.
    Outcome<Alternative> compensate(const Instance& view, Join rest, const Exprs& preconditions) const {
        const Facts guaranteed(view.range_table, *view.from);
        Needs needs{{}, {}, preconditions};
        Mapper for_conditions(view, guaranteed, needs, settings.partial_matching);
        rest.quals.erase_if([&](const Expr* qual) { return guaranteed.imply(qual); });
        bool failed = false;
        Join* from = with_quals(rest, [&](Expr* qual) {
            Expr* mapped = failed ? nullptr : for_conditions.map(qual);
            failed = mapped == nullptr;
            return mapped;
        });
        if (failed) return for_conditions.reason();
        from->quals.append(view.filters);
        from->quals.append(std::exchange(needs.quals, {}));

        Query* query = copy(block_.query);
        Mapper for_outputs(view, facts_, needs, settings.partial_matching);
        const Outcome<const char*> kind =
            compute_outputs(block_, for_outputs, grain_of(view, rest), query, from->quals);
        if (!kind) return kind.reason;

        Vec<const char*> steps{kind.value};
        if (!all_tables(rest).empty()) steps.push("joined to other tables");
        if (!needs.tables.empty()) steps.push("joined back");
        from->tables.push(pg::add_trusted_table(query, view_.storage(), get_rel_relkind(view_.storage()), false));
        from->tables.append(needs.tables);
        from->quals.append(needs.quals);
        finish_query(query, *from);
        return Alternative{query, join(steps, ", "), needs.preconditions};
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
        if (may_fail(to_list(unproven)) || facts_.refute(unproven)) return useless;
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
    const catalog::View& view_;
    const delta::Program& program_;
    const Pairing& pairing_;
    Facts facts_;
};

Outcome<Alternative> match_any_pairing(const Block& block, const catalog::View& view, const delta::Program& program,
                                       bool may_split) {
    Reason first;
    for (const Pairing& pairing : pair_tables(block, *program.shape)) {
        CHECK_FOR_INTERRUPTS();
        Outcome<Alternative> outcome = Matcher(block, view, program, pairing).match(may_split);
        if (outcome) return outcome;
        if (!first) first = outcome.reason;
    }
    return first ? first : Reason{kOtherTables};
}

}  // namespace

Outcome<Alternative> match_shape(const Block& block, const catalog::View& view, const delta::Program& program,
                                 bool may_split) {
    if (ir::any_rel(program.shape->input, [](const ir::Rel* rel) { return rel->op == ir::Op::LeftJoin; })) {
        if (const std::optional<Block> variant = with_anti_joins(block)) {
            if (Outcome<Alternative> outcome = match_any_pairing(*variant, view, program, may_split)) return outcome;
        }
    }
    return match_any_pairing(block, view, program, may_split);
}

}  // namespace helios::rewrite
