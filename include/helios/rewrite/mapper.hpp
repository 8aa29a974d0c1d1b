// Computes expressions over a block's tables from a view's stored columns.
#pragma once

#include "helios/rewrite/buckets.hpp"

namespace helios::rewrite {

// What the mapped expressions need of the query that they go into.
struct Needs {
    Vec<int> tables;  // joined back, on `quals`
    Exprs quals;
    Exprs preconditions;
    Vec<Gap> gaps = {};
};

class Mapper {
public:
    // `facts` must hold for the rows that the expressions are computed on.
    Mapper(const Instance& view, const Facts& facts, Needs& needs, bool may_join_back);

    // Null if that is impossible, and reason() then says why.
    Expr* map(const void* expr);

    // For a value that is only compared, by this operator's family and the value's own collation.
    Expr* map_compared(Expr* expr, Oid comparer);

    // The column that holds an aggregate, or null.
    Expr* stored(const Aggref* aggregate) const;

    // Runs `work`, and forgets what it needed if it gives null.
    Expr* tentatively(Fn<Expr*()> work);

    Reason reason() const;
    const Instance& view() const { return view_; }
    const Facts& facts() const { return facts_; }
    const Vec<Bucket>& buckets() const { return buckets_; }

private:
    const Offer* find(const Expr* expr) const;
    Expr* map_part(Expr* expr);
    Expr* map_loose(Expr* expr, Oid comparer) const;
    Expr* map_loose_test(Expr* expr);
    Expr* map_column(Expr* column);
    Expr* available_copy(Expr* column) const;
    bool join_back(int table);

    const Instance& view_;
    const Facts& facts_;
    Needs& needs_;
    bool may_join_back_;
    Vec<int> covered_;
    Vec<Offer> offers_;  // in canonical form
    Vec<Bucket> buckets_;
    Expr* missing_ = nullptr;
};

}  // namespace helios::rewrite
