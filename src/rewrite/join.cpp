// Rule: a filter on the preserved side of a left join, and an inner join to its result, can both be done last, and a
// filter on the optional side is part of the join condition. So every order and spelling of joins has one form.
#include "helios/rewrite/join.hpp"

#include "helios/pg/remote.hpp"

namespace helios::rewrite {
namespace {

// The optional sides of `part` go in before the one at `position`, which may refer to them.
void absorb(Join& join, const Join& part, int position) {
    join.tables.append(part.tables);
    join.full_joins.append(part.full_joins);
    join.quals.append(part.quals);
    const int before = join.optional.size();
    join.optional.append(part.optional);
    std::rotate(join.optional.begin() + position, join.optional.begin() + before, join.optional.end());
}

bool reduce_one(Join& join) {
    if (join.optional.empty() && join.full_joins.empty()) return false;
    const Bitmapset* required = find_nonnullable_rels(as_node(to_list(join.quals)));
    const auto is_required = [&](const Join* side) {
        return std::ranges::any_of(all_tables(*side), [&](int table) { return bms_is_member(table, required); });
    };
    for (int i = 0; i < join.optional.size(); i++) {
        if (!is_required(join.optional[i])) continue;
        make_inner(join, i);
        return true;
    }
    for (const FullJoin* full : join.full_joins) {
        const bool keeps_left = is_required(full->left);
        if (!keeps_left && !is_required(full->right)) continue;
        join.full_joins.erase_if([&](const FullJoin* other) { return other == full; });
        absorb(join, *make_join(keeps_left ? JOIN_LEFT : JOIN_RIGHT, full->left, full->right, full->quals), 0);
        return true;
    }
    return false;
}

Node* condition_of(const Exprs& quals) { return quals.empty() ? nullptr : as_node(copy(pg::conjunction(quals))); }

Node* join_node(Query* query, JoinType type, Node* left, Node* right, const Exprs& quals) {
    JoinExpr* node = makeNode(JoinExpr);
    node->jointype = type;
    node->larg = left;
    node->rarg = right;
    node->quals = type == JOIN_INNER ? condition_of(quals) : as_node(copy(pg::conjunction(quals)));
    node->rtindex = pg::add_join(query, type);
    return as_node(node);
}

List* from_items(Query* query, const Join& join);

Node* product(Query* query, const List* items) {
    Node* tree = nullptr;
    for (Node* item : each<Node>(items)) tree = tree ? join_node(query, JOIN_INNER, tree, item, {}) : item;
    return tree;
}

Node* filtered(Query* query, const Join& join) {
    List* items = from_items(query, join);
    return join.quals.empty() ? product(query, items) : as_node(makeFromExpr(items, condition_of(join.quals)));
}

// Everything but the join's own quals.
List* from_items(Query* query, const Join& join) {
    List* items = NIL;
    for (const int table : join.tables) items = lappend(items, pg::reference_to(table));
    for (const FullJoin* full : join.full_joins) {
        Node* left = filtered(query, *full->left);
        items = lappend(items, join_node(query, JOIN_FULL, left, filtered(query, *full->right), full->quals));
    }
    for (const Join* side : join.optional) {
        Node* left = product(query, items);
        items = lappend(NIL, join_node(query, JOIN_LEFT, left, product(query, from_items(query, *side)), side->quals));
    }
    return items;
}

// The planner needs no list of a join's columns, so rewriting makes none. The deparser does.
void list_join_columns(const Query* query, Node* tree) {
    if (const auto* from = AS(FromExpr, tree)) {
        for (Node* item : each<Node>(from->fromlist)) list_join_columns(query, item);
    }
    const auto* join = AS(JoinExpr, tree);
    RangeTblEntry* entry = join ? rt_fetch(join->rtindex, query->rtable) : nullptr;
    if (entry == nullptr || entry->eref->colnames != NIL) return;
    for (auto [side, numbers] : {std::pair{join->larg, &entry->joinleftcols}, {join->rarg, &entry->joinrightcols}}) {
        list_join_columns(query, side);
        if (IsA(side, FromExpr)) elog(ERROR, "a filtered side of a full join cannot be printed");
        const int index =
            IsA(side, JoinExpr) ? castNode(JoinExpr, side)->rtindex : castNode(RangeTblRef, side)->rtindex;
        int number = 0;
        for (String* name : each<String>(rt_fetch(index, query->rtable)->eref->colnames)) {
            number++;
            if (name->sval[0] == '\0') continue;
            *numbers = lappend_int(*numbers, number);
            entry->eref->colnames = lappend(entry->eref->colnames, name);
            entry->joinaliasvars = lappend(entry->joinaliasvars, pg::null_const({INT4OID}));
        }
    }
}

}  // namespace

Join* make_join(JoinType type, Join* left, Join* right, const Exprs& quals) {
    if (type == JOIN_FULL) return make<Join>(Join{.full_joins = {make<FullJoin>(left, right, quals)}});
    if (type == JOIN_RIGHT) std::swap(left, right);
    right->quals.append(quals);
    if (type == JOIN_INNER) {
        absorb(*left, *right, left->optional.size());
    } else {
        left->optional.push(right);
    }
    return left;
}

void make_inner(Join& join, int position) {
    const Join* side = join.optional[position];
    join.optional.erase_if([&](const Join* other) { return other == side; });
    absorb(join, *side, position);
}

void reduce_outer_joins(Join& join) {
    while (reduce_one(join)) CHECK_FOR_INTERRUPTS();
    for (Join* side : join.optional) reduce_outer_joins(*side);
    for (const FullJoin* full : join.full_joins) {
        reduce_outer_joins(*full->left);
        reduce_outer_joins(*full->right);
    }
}

Vec<int> all_tables(const Join& join) {
    Vec<int> tables = join.tables;
    for (const FullJoin* full : join.full_joins) tables.append(all_tables(*full));
    for (const Join* side : join.optional) tables.append(all_tables(*side));
    return tables;
}

Vec<int> all_tables(const FullJoin& join) {
    Vec<int> tables = all_tables(*join.left);
    tables.append(all_tables(*join.right));
    return tables;
}

Join* with_quals(const Join& join, Fn<Expr*(Expr*)> change) {
    Join* result = make<Join>(join);
    for (Expr*& qual : result->quals) qual = change(qual);
    for (Join*& side : result->optional) side = with_quals(*side, change);
    for (FullJoin*& full : result->full_joins) {
        full = make<FullJoin>(with_quals(*full->left, change), with_quals(*full->right, change), full->quals);
        for (Expr*& qual : full->quals) qual = change(qual);
    }
    return result;
}

Exprs all_quals(const Join& join) {
    Exprs quals;
    with_quals(join, [&](Expr* qual) { return quals.push(qual); });
    return quals;
}

void finish_query(Query* query, const Join& from) {
    query->jointree = makeFromExpr(from_items(query, from), condition_of(from.quals));
    query->targetList = copy(query->targetList);
    query->havingQual = copy(query->havingQual);

    // Tables stay in the range table, read or not, because their locks and permission checks must.
    // Citus would plan for the shards of one, though, so there the statement as written has to do.
    const Vec<int> read = all_tables(from);
    for (int index = 1; index <= list_length(query->rtable); index++) {
        RangeTblEntry* entry = rt_fetch(index, query->rtable);
        if (entry->rtekind == RTE_JOIN || read.contains(index)) continue;
        if (entry->rtekind != RTE_RELATION || pg::is_distributed(entry->relid)) pg::retire(entry);
    }
    pg::close_level(query);
}

const char* print_query(const Query* statement) {
    Query* query = copy(statement);
    pg::each_node(query, [](Node* node) {
        if (const Query* level = AS(Query, node)) list_join_columns(level, as_node(level->jointree));
    });
    return pg_get_querydef(query, true);
}

}  // namespace helios::rewrite
