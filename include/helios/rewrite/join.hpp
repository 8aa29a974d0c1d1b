// A FROM clause in the normal form in which queries and views are compared.
#pragma once

#include "helios/rewrite/exprs.hpp"

namespace helios::rewrite {

struct FullJoin;

// The product of `tables` and `full_joins`, left-joined to each of `optional` in turn, then filtered by `quals`.
// The quals of an optional side are its join condition. A table is an index into a range table.
struct Join {
    Vec<int> tables = {};
    Vec<FullJoin*> full_joins = {};
    Vec<Join*> optional = {};
    Exprs quals = {};
};

struct FullJoin {
    Join* left;
    Join* right;
    Exprs quals;
};

// Joins two inputs, which are used up.
Join* make_join(JoinType type, Join* left, Join* right, const Exprs& quals);

// Turns the left join to `join.optional[position]` into an inner join.
void make_inner(Join& join, int position);

// Turns each outer join whose NULL rows some condition rejects into a stricter join.
void reduce_outer_joins(Join& join);

Vec<int> all_tables(const Join& join);
Vec<int> all_tables(const FullJoin& join);

// A deep copy, with `change` applied to every condition.
Join* with_quals(const Join& join, Fn<Expr*(Expr*)> change);
Exprs all_quals(const Join& join);

// Sets the query's FROM and WHERE, and makes the query fit for the planner.
void finish_query(Query* query, const Join& from);

// The SQL of a statement, which may have such levels.
const char* print_query(const Query* statement);

}  // namespace helios::rewrite
