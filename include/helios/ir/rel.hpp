// The relational IR that maintenance and matching share. Scalar expressions are the server's own.
//
// A column is a Var with a number that no range table uses, unique in this process, so an expression means
// the same wherever it is moved. A node that uses a column which nothing below it defines is correlated.
// Nodes may have several parents, and do not change once they are part of a finished tree.
#pragma once

#include "helios/pg/rows.hpp"

namespace helios::ir {

Expr* new_column(pg::Type type);
Exprs new_columns(const Vec<pg::Type>& types);
bool is_column(const void* node);
bool same_column(const Expr* left, const Expr* right);

// The position of a column in a list of columns, or -1.
int position(const Exprs& columns, const Expr* column);
void add_columns(Exprs& set, const Exprs& columns);
Exprs columns_in(const Exprs& exprs);
bool uses_any(const void* expr, const Exprs& columns);
bool uses_only(const void* expr, const Exprs& columns);
Expr* substitute(const void* expr, const Exprs& columns, const Exprs& values);
Exprs substitute(const Exprs& exprs, const Exprs& columns, const Exprs& values);

// An expression to group, partition or sort by.
struct Key {
    Expr* expr;
    Oid equality;
    Oid order;
    bool nulls_first;
    bool hashable;
};

// Uses the type's default operators.
Key key_of(Expr* expr);
Exprs exprs_of(const Vec<Key>& keys);

// The condition, if it is an equality of a btree. Otherwise null.
const OpExpr* as_equality(const Expr* condition);

// Whether `test` is such an equality, and tells values of the key apart exactly as the key does.
bool agrees_with(const OpExpr* test, const Key& key);

// Whether the condition cannot hold while all of the columns are NULL.
bool rejects_nulls(const Expr* condition, const Exprs& columns);

enum class Op : uint8_t {
    Scan,       // `columns` are the attributes `attnums` of table `relid`
    Buffer,     // `columns` are those of `buffer`
    Opaque,     // `columns` come from `entry`, a function, VALUES list or query that reads no table
    Select,     // the inner join of any number of inputs, filtered by `quals`
    Map,        // adds `columns`, computed by `exprs`
    LeftJoin,   // on `quals`
    FullJoin,   // on `quals`
    Exists,     // adds to the first input one column: whether a row of the second satisfies `quals`
    Array,      // adds to the first input one column: the second input's only column, as an array
    Union,      // only `columns`; input i gives them as `branches[i]`, and duplicates stay
    Aggregate,  // only `columns`: first the `keys`, then the Aggrefs in `exprs`
    Window,     // adds `columns`: the WindowFuncs in `exprs` over `keys`, `order` and `frame`
    Limit,      // the rows from `offset` to `count` in `order`, for each value of `keys`
    Recursive,  // like a Union of two inputs, the second of which reads a WorkTable; `keys` makes it distinct
    WorkTable,  // `columns` are those of the enclosing Recursive
};

struct Rel {
    Op op;
    Vec<Rel*> inputs = {};
    Exprs columns = {};
    Exprs exprs = {};
    Exprs quals = {};
    Vec<Key> keys = {};
    Vec<Key> order = {};
    Vec<Exprs> branches = {};

    Oid relid = InvalidOid;
    bool inherit = false;
    bool is_foreign = false;  // in part at least, so that it matters which role reads it
    Vec<AttrNumber> attnums = {};
    pg::Buffer* buffer = nullptr;
    RangeTblEntry* entry = nullptr;
    WindowClause* frame = nullptr;
    Expr* count = nullptr;
    Expr* offset = nullptr;
    bool with_ties = false;
    bool is_extract = false;  // of a Map with no columns, whose rows upkeep stores

    // Set by prune(): the columns that the nodes above use.
    Exprs needed = {};
};

// A node and the expressions over it that make a query's result.
struct Result {
    Rel* rel;
    Exprs outputs;
    Vec<Key> order = {};
};

Rel* make_scan(Oid relid, bool inherit, const Exprs& columns, const Vec<AttrNumber>& attnums);
Rel* make_buffer(pg::Buffer* buffer, const Exprs& columns);

// Inputs that are themselves Selects are merged in. An input may use columns of earlier ones.
Rel* make_select(const Vec<Rel*>& inputs, const Exprs& quals = {});
Rel* make_map(Rel* input, const Exprs& columns, const Exprs& exprs);
Rel* make_join(Op op, Rel* left, Rel* right, const Exprs& quals);
Rel* make_exists(Rel* left, Rel* right, const Exprs& quals);
Rel* make_union(const Exprs& columns, const Vec<Result>& branches);
Rel* make_aggregate(Rel* input, const Vec<Key>& keys, const Exprs& aggregates);
Rel* make_limit(Rel* input, const Vec<Key>& keys, const Vec<Key>& order, Expr* count);

// The column that holds `expr` in a Map, Aggregate or Window, added if it is new.
Expr* column_for(Rel* rel, Expr* expr);

// The result under new column names, so that one node can stand twice in a join.
Rel* renamed(const Result& result);

// An aggregate that gives any one of a group's values, of any type.
Expr* sample_of(Expr* value);
bool is_sample(const Aggref* aggregate);

Exprs visible_columns(const Rel* rel);
Exprs free_columns(const Rel* rel);

// Every expression that the node itself evaluates.
Exprs own_exprs(const Rel* rel);

// A copy of the node alone, with `change` applied to its own expressions.
Rel* with_exprs(const Rel* rel, Fn<Expr*(Expr*)> change);
// A copy of the tree in which `replacement` stands for `node`.
Rel* with_replaced(Rel* rel, const Rel* node, Rel* replacement);
// The tree with `change` applied to each node, after its inputs. Shared nodes stay shared.
Rel* transformed(Rel* rel, Fn<Rel*(Rel*)> change);
bool any_rel(const Rel* rel, Fn<bool(const Rel*)> test);

// Whether the rows can change: constant nodes need no upkeep, and may stay correlated.
bool reads_tables(const Rel* rel);

// Fills in `needed`, and drops in place the columns that nothing uses.
void prune(const Vec<Result>& results);

}  // namespace helios::ir
