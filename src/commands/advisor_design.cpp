// One view for several needs: the conditions that all of them have stay in it, and the others turn into group keys.
#include "helios/commands/advisor.hpp"
#include "helios/ir/rel.hpp"
#include "helios/ir/survey.hpp"

#include "helios/rewrite/match.hpp"
#include "helios/rewrite/periods.hpp"

namespace helios::commands {
namespace {

using namespace rewrite;  // NOLINT(google-build-using-namespace)

// The tables and outer joins, without the conditions on them.
const Query* skeleton_of(const Need& need) {
    Query* query = copy(need.tables);
    finish_query(query, {.tables = need.from->tables, .optional = need.from->optional});
    return query;
}

bool calls_user_functions(const Need& need) {
    const List* parts =
        to_list(std::array{to_list(all_quals(*need.from)), to_list(need.keys), to_list(need.aggregates)});
    return std::ranges::any_of(ir::survey(parts).functions,
                               [](Oid function) { return function >= FirstNormalObjectId; }) ||
           pg::any_node(parts, [](Node* node, int) { return IsA(node, CoerceToDomain); });
}

// A design is estimated with the rights of its first need's role, so it may hold no other role's code.
bool can_share(const Need& first, const Need& other) {
    return equal(skeleton_of(first), skeleton_of(other)) &&
           (first.statement->role == other.statement->role || !calls_user_functions(other));
}

// A coarser bucket of a time adds nothing to a finer one.
void drop_coarser_buckets(Exprs& keys) {
    const Exprs all = keys;
    keys.erase_if([&](const Expr* key) {
        const std::optional<Rounding> coarse = rounding_in(key);
        return coarse && has_regular_clock(coarse->period) && std::ranges::any_of(all, [&](const Expr* other) {
                   const std::optional<Rounding> fine = rounding_in(other);
                   return fine && fine->keeps_order && equal(fine->argument, coarse->argument) &&
                          fine->period.divides(coarse->period) && !coarse->period.divides(fine->period);
               });
    });
}

// A function's name or a bucket's unit, and the columns that the expression reads.
const char* name_of(const Expr* expr, const Query* tables) {
    Vec<const char*> words;
    if (const auto* call = AS(Aggref, expr)) words.push(get_func_name(call->aggfnoid));
    for (Expr* column : columns_in(expr)) {
        const Var* var = castNode(Var, column);
        words.push(get_rte_attribute_name(rt_fetch(var->varno, tables->rtable), var->varattno));
    }
    if (const auto* call = AS(FuncExpr, expr)) {
        const char* unit = rounding_in(expr) ? text_of(as_expr(linitial(call->args))) : nullptr;
        words.push(unit ? unit : get_func_name(call->funcid));
    }
    return join(words, "_");
}

TargetEntry* add_output(Query* query, Expr* expr, Vec<const char*>& names) {
    char* name = pstrdup(unused_name(name_of(expr, query), names, false));
    TargetEntry* target = makeTargetEntry(expr, static_cast<AttrNumber>(names.size()), name, false);
    query->targetList = lappend(query->targetList, target);
    return target;
}

Design print_design(const Vec<const Need*>& needs, const Join& from, const Exprs& keys, const Exprs& aggregates) {
    Query* query = copy(needs[0]->tables);
    Vec<const char*> names;
    for (Expr* key : keys) add_group_key(query, add_output(query, key, names), ir::key_of(key));
    const char* grain = keys.empty() ? "totals" : format("by_{}", join(names, "_"));
    for (Expr* call : aggregates) add_output(query, call, names);
    query->hasAggs = true;
    finish_query(query, from);

    const Exprs measures = columns_in(to_list(aggregates));
    const int subject = measures.empty() ? from.tables[0] : castNode(Var, measures[0])->varno;
    const char* name = format("{}_{}", get_rel_name(rt_fetch(subject, query->rtable)->relid), grain);
    return {needs, name, print_query(query) + 1, list_length(query->targetList)};
}

}  // namespace

const char* unused_name(const char* wanted, Vec<const char*>& taken, bool is_relation) {
    const auto is_taken = [&](const char* name) {
        return (is_relation && OidIsValid(RelnameGetRelid(name))) ||
               std::ranges::any_of(taken, [&](const char* other) { return strcmp(other, name) == 0; });
    };
    const char* name = makeObjectName(wanted, nullptr, nullptr);
    for (int number = 2; is_taken(name); number++) name = makeObjectName(wanted, nullptr, format("{}", number));
    return taken.push(name);
}

std::optional<Design> design_for(const Vec<const Need*>& needs) {
    const Need& first = *needs[0];
    if (!std::ranges::all_of(needs, [&](const Need* other) { return can_share(first, *other); })) return std::nullopt;
    Join from = *first.from;
    from.quals.erase_if([&](const Expr* qual) {
        const Facts alone(first.tables->rtable, {.quals = {as_expr(qual)}});
        const auto is_same = [&](Expr* other) {
            return alone.imply(other) && Facts(first.tables->rtable, {.quals = {other}}).imply(qual);
        };
        return !std::ranges::all_of(needs,
                                    [&](const Need* need) { return std::ranges::any_of(need->from->quals, is_same); });
    });
    const Facts common(first.tables->rtable, from);
    Exprs keys;
    Exprs aggregates;
    for (const Need* need : needs) {
        Exprs wanted = need->keys;
        for (Expr* qual : need->from->quals) {
            if (common.imply(qual)) continue;
            if (tables_in(qual).size() > 1 && !comparisons_in(qual).empty()) return std::nullopt;
            add_keys_for(qual, first.tables, wanted);
        }
        for (Expr* key : wanted) add_unique(keys, key);
        for (Expr* call : need->aggregates) add_unique(aggregates, call);
    }
    drop_coarser_buckets(keys);
    return print_design(needs, from, keys, aggregates);
}

}  // namespace helios::commands
