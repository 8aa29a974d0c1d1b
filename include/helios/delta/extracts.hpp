// Extracts: parts of a query that need no state, but are stored because they keep few of their tables' rows.
// Changes then meet a small store, and not the tables. Private to src/delta/.
//
// Which parts pay depends on statistics, so they are chosen once and kept with the view's options.
#pragma once

#include "helios/ir/rel.hpp"

namespace helios::delta {

// Names each part of a tree by the set of table scans in it, one bit for each.
class PartNames {
public:
    explicit PartNames(const ir::Rel* root);

    uint64 of(const ir::Rel* part) const;

    // Differs for a tree whose parts the names would not fit, as after a plain view in it was replaced.
    uint64 edition() const { return edition_; }
    bool has_too_many() const { return scans_.size() > std::numeric_limits<uint64>::digits; }
    const Vec<const ir::Rel*>& scans() const { return scans_; }

private:
    Vec<const ir::Rel*> scans_;
    uint64 edition_ = 0;
};

// The edition and then the names of the parts that pay, or nothing.
Vec<uint64> choose_extracts(const ir::Rel* root);
ir::Rel* with_extracts(ir::Rel* root, const Vec<uint64>& chosen);

// Some of a join's inputs, under those of its conditions that concern them alone.
ir::Rel* part_of_join(const ir::Rel* join, const Vec<ir::Rel*>& inputs);

// Whether the node is a filter or join of tables and extracts, and nothing more.
bool is_extractable(const ir::Rel* rel);

// For a left join to an aggregate, that aggregate over only the groups which the left side asks for. Otherwise null.
ir::Rel* wanted_groups(const ir::Rel* join);

}  // namespace helios::delta
