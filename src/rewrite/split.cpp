// Stage 8. Rule: the rows of a block are those for which a condition is true and those for which it is false or NULL.
// The view answers for the first part and the tables for the second. A grouped block is aggregated in each part, and
// the parts are combined as a finer view's groups would be.
#include "helios/pg/compat.hpp"
#include "helios/rewrite/aggregates.hpp"

namespace helios::rewrite {
namespace {

// Plain comparisons, unlike IS NOT TRUE, can use indexes, prune partitions and match another view.
Expr* complement(const Facts& facts, Expr* condition) {
    for (const Comparison& test : comparisons_in(condition)) {
        if (const Const* bound = AS(Const, test.right); bound == nullptr || bound->constisnull) continue;
        Expr* opposite = as_expr(negate_clause(as_node(condition)));
        if (facts.is_not_null(test.left)) return opposite;
        return make_orclause(to_list(std::array{opposite, pg::null_test(test.left, IS_NULL)}));
    }
    BooleanTest* test = makeNode(BooleanTest);
    test->arg = condition;
    test->booltesttype = IS_NOT_TRUE;
    test->location = -1;
    return as_expr(test);
}

// What the block's aggregates are combined from: primitive ones, and the arguments of DISTINCT ones as further keys.
struct Ingredients {
    Exprs primitives{as_expr(pg::count_rows())};
    Vec<ir::Key> keys;

    void add_key(Expr* expr, const SortGroupClause* clause) {
        if (!has_equal(ir::exprs_of(keys), expr))
            keys.push({expr, clause->eqop, clause->sortop, clause->nulls_first, clause->hashable});
    }

    bool add(const Aggref* call) {
        const auto note = [&](Aggref* part) {
            add_unique(primitives, as_expr(part));
            return as_expr(part);
        };
        if (aggregate::decompose(call, note) != nullptr) return true;
        if (list_length(call->aggdistinct) != 1 || list_length(call->args) != 1 || call->aggfilter != nullptr)
            return false;
        add_key(aggregate::argument_of(call), linitial_node(SortGroupClause, call->aggdistinct));
        return true;
    }
};

std::optional<Ingredients> ingredients_of(const Query* query) {
    Ingredients found;
    for (auto* clause : each<SortGroupClause>(query->groupClause))
        found.add_key(folded(get_sortgroupclause_expr(clause, query->targetList)), clause);
    const auto is_opaque = [&](Node* node, int depth) {
        return depth == 0 && IsA(node, Aggref) && !found.add(castNode(Aggref, folded(node)));
    };
    if (pg::any_node(query->targetList, is_opaque) || pg::any_node(query->havingQual, is_opaque)) return std::nullopt;
    return found;
}

// The query of each part, without its FROM clause, and what its columns hold.
struct PartShape {
    Query* query;
    Contents contents = {};

    TargetEntry* add(Expr* expr, int union_index) {
        const auto number = static_cast<AttrNumber>(list_length(query->targetList) + 1);
        TargetEntry* target = makeTargetEntry(expr, number, format("c{}", number), false);
        query->targetList = lappend(query->targetList, target);
        contents.offers.push(make_offer(contents, expr, pg::column_of(union_index, number, pg::type_of(expr))));
        return target;
    }
};

PartShape shape_of_parts(const Block& block, int union_index) {
    PartShape shape{pg::empty_select()};
    pg::append_range_table(shape.query, copy(block.query));
    shape.query->hasSubLinks = block.query->hasSubLinks;
    const std::optional<Ingredients> ingredients = block.is_grouped() ? ingredients_of(block.query) : std::nullopt;
    if (!ingredients) {
        for (Expr* column :
             columns_in(to_list(std::array{as_node(block.query->targetList), block.query->havingQual}))) {
            shape.add(column, union_index);
        }
        if (shape.query->targetList == NIL) shape.add(pg::bool_const(true), union_index);
        return shape;
    }
    shape.contents.grouped = shape.query->hasAggs = true;
    shape.contents.keys = ingredients->keys;
    for (const ir::Key& key : ingredients->keys) add_group_key(shape.query, shape.add(key.expr, union_index), key);
    for (Expr* primitive : ingredients->primitives) shape.add(primitive, union_index);
    return shape;
}

// The parts end up two levels below the block that they came from.
Query* union_all(Query* left, Query* right) {
    Query* query = pg::empty_select();
    SetOperationStmt* operation = makeNode(SetOperationStmt);
    operation->op = SETOP_UNION;
    operation->all = true;
    for (Query* part : {left, right}) IncrementVarSublevelsUp(as_node(part), 2, 1);
    operation->larg = pg::reference_to(pg::add_subquery(query, left, "from_view"));
    operation->rarg = pg::reference_to(pg::add_subquery(query, right, "from_tables"));
    for (auto* entry : each<RangeTblEntry>(query->rtable)) entry->inFromCl = false;
    for (const auto* target : each<TargetEntry>(right->targetList)) {
        const pg::Type type = pg::type_of(target->expr);
        operation->colTypes = lappend_oid(operation->colTypes, type.oid);
        operation->colTypmods = lappend_int(operation->colTypmods, type.typmod);
        operation->colCollations = lappend_oid(operation->colCollations, type.collation);
        query->targetList = lappend(query->targetList, makeTargetEntry(pg::column_of(1, target->resno, type),
                                                                       target->resno, target->resname, false));
    }
    query->setOperations = as_node(operation);
    return query;
}

// Each part would read its own copy of these.
bool can_be_read_twice(const Block& block) {
    const bool reads_cte = pg::any_node(block.query, [](Node* node, int) {
        return IsA(node, RangeTblEntry) && castNode(RangeTblEntry, node)->rtekind == RTE_CTE;
    });
    return !reads_cte && block.query->cteList == NIL &&
           !checkExprHasSubLink(as_node(to_list(all_quals(*block.from)))) &&
           std::ranges::all_of(all_tables(*block.from), [&](int index) {
               return block.table(index)->rtekind == RTE_RELATION && block.table(index)->tablesample == nullptr;
           });
}

}  // namespace

void add_group_key(Query* query, TargetEntry* target, const ir::Key& key) {
    target->ressortgroupref = target->resno;
    query->groupClause = lappend(
        query->groupClause, pg::sort_clause(target->resno, key.equality, key.order, key.nulls_first, key.hashable));
}

void split_by_conditions(const Facts& facts, const Exprs& conditions, Split& split) {
    for (Expr* condition : conditions) {
        split.covered.push(condition);
        split.remainder.push(complement(facts, condition));
    }
}

Outcome<Alternative> unite(const Block& block, const Split& split, Fn<Outcome<Alternative>(const Block&)> match_part) {
    if (!can_be_read_twice(block)) return Reason{"the query reads more than plain tables"};
    const int union_index = list_length(block.query->rtable) + 1;
    const PartShape shape = shape_of_parts(block, union_index);

    Join* covered = make<Join>(*block.from);
    covered->quals.erase_if([&](Expr* qual) { return split.superseded.contains(qual); });
    covered->quals.append(split.covered);
    Outcome<Alternative> result =
        match_part({copy(shape.query), covered, block.counts_duplicates || block.is_grouped()});
    if (!result) return result;

    Join remainder = *block.from;
    remainder.quals.append(simple_conjuncts(make_orclause(to_list(split.remainder))));
    Query* from_tables = copy(shape.query);
    finish_query(from_tables, remainder);

    Query* query = copy(block.query);
    pg::add_subquery(query, union_all(copy(result.value.query), from_tables), "parts");
    const Instance parts{query->rtable, union_index, block.from, shape.contents};
    const Facts no_facts(query->rtable, {});
    Needs needs;
    Mapper mapper(parts, no_facts, needs, false);
    Join from{.tables = {union_index}};
    if (const auto outputs = compute_outputs(block, mapper, {false, false}, query, from.quals); !outputs)
        return outputs.reason;
    finish_query(query, from);
    result.value.premises.add({split.preconditions});
    return Alternative{query, format("{}, union with the tables", result.value.strategy), result.value.premises, true};
}

}  // namespace helios::rewrite
