// Matching a query of any shape that has the rows of a view's definition, under any names.
#pragma once

#include "helios/delta/program.hpp"
#include "helios/rewrite/outcome.hpp"

namespace helios::rewrite {

// A copy without what cannot affect the rows: aliases, permissions and the traces of expanded views.
Query* anonymous(const Query* query);

// The same for a view's definition and the queries that it answers.
uint32 fingerprint(const Query* query);

class ExactMatcher {
public:
    explicit ExactMatcher(const Query* block) : block_(block) {}

    // A query with the columns of the block that reads the view's storage.
    Outcome<Query*> match(const catalog::View& view, const delta::Program& program);

private:
    Outcome<Query*> read_rows(const catalog::View& view, const delta::Program& program, const Query* definition) const;
    Outcome<Query*> build_on_rows(const catalog::View& view, const Query* definition, const Exprs& conditions) const;
    const Query* block_;
    const Query* anonymous_ = nullptr;
};

}  // namespace helios::rewrite
