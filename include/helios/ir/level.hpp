// The translator's state for one level of a query. Private to src/ir/.
#pragma once

#include "helios/ir/decorrelate.hpp"

namespace helios::ir {

class Level {
public:
    Level(Query* query, Level* parent, Vec<const char*>& obstacles);

    Result translate();

private:
    // What a range table entry's columns stand for.
    struct Item {
        Exprs columns;
        Expr* whole_row = nullptr;
    };

    struct Cte {
        CommonTableExpr* definition;
        std::optional<Result> result;
    };

    // translate.cpp: the clauses after FROM
    Result translate_select();
    void filter(Rel*& input, Node* condition);
    void add_windows(Rel*& input);
    void expand_sets(Result& result, Exprs& targets);
    void make_distinct(Result& result, Exprs& targets);
    void add_limit(Result& result);
    Vec<Key> keys_for(List* clauses, const Exprs& targets) const;
    Rel* give_up(const char* reason);

    // translate_from.cpp
    Rel* translate_from(Node* tree);
    Rel* translate_join(JoinExpr* join);
    Rel* translate_outer_join(Op op, Node* preserved, Node* nullable, Node* condition);
    Rel* translate_entry(int index);
    Result translate_table(const RangeTblEntry* entry, int index);
    Result translate_opaque(RangeTblEntry* entry);
    Result translate_cte(const RangeTblEntry* entry);
    Result translate_recursive(Cte& cte);
    Rel* full_join_by_halves(Rel* left, Rel* right, Expr* condition);
    Rel* shield(Rel* rel, Node* tree);
    Expr* whole_row(int index);

    // translate_sets.cpp
    Result translate_set_operation(Node* tree, const SetOperationStmt* parent);
    void start_grouping(Rel*& input);
    Expr* grouped_column(Expr* value);
    Expr* grouping_mask(const GroupingFunc* function);
    void expand_grouping_sets();

    // translate_expr.cpp
    Expr* translate_expr(const void* expr, Rel*& input, bool is_condition = false);
    Node* translate_node(Node* node, Rel*& input);
    Node* with_outer_columns(const void* tree, int own_levels);
    Expr* resolve(const Var* var, int levels_up);
    Expr* translate_aggregate(const Aggref* aggregate);
    Expr* translate_sublink(SubLink* link, Rel*& input, bool is_condition);

    Query* query_;
    Level* parent_;
    Vec<const char*>& obstacles_;
    Vec<Item> items_;
    Vec<Cte> ctes_;

    // The order of the only subquery in FROM, which aggregates see their input in.
    Vec<Key> input_order_;

    // Set once grouping has happened; `grouped_` is off while an aggregate's arguments are translated.
    Rel* groups_ = nullptr;
    bool grouped_ = false;
    Exprs group_exprs_;
    Expr* set_number_ = nullptr;
    List* grouping_sets_ = NIL;
    Exprs window_calls_;
    Exprs window_columns_;
};

}  // namespace helios::ir
