// Tries views and rules on every block of a statement, and keeps those that make it cheaper.
#pragma once

#include "helios/rewrite/choose.hpp"
#include "helios/rewrite/outcome.hpp"

namespace helios::rewrite {

// How one view or rule fared on one block.
struct Verdict {
    // The further a candidate got, the more its verdict tells the user.
    enum class Progress : uint8_t { Unrelated, Compared, Matched, Used };

    Oid view;
    const char* rule;
    Progress progress;
    Reason reason;
    const char* strategy = nullptr;
    Query* statement = nullptr;
    Cost cost = 0;
};

struct Finding {
    std::optional<Rewrite> rewrite;
    Vec<Oid> relations;  // DDL on any of these could change the outcome
    bool matched = false;

    // Whether the outcome could differ with no change to the catalogs.
    bool is_transient = false;

    // Whether the choice was between views, which pending changes could overturn.
    bool is_contested = false;

    // Whether the rewrite rests on what the current role may read.
    bool depends_on_role = false;
};

// Changes `statement`. Adds to `verdicts`, if given.
Finding search(Query* statement, Cost original_cost, const Planning& planning, Vec<Verdict>* verdicts);

bool saves_enough(Cost before, Cost after);

}  // namespace helios::rewrite
