// Choosing extracts from the planner's estimates. A wrong estimate costs space and time, never an answer.
#include "helios/delta/extracts.hpp"
#include "helios/ir/build.hpp"

namespace helios::delta {
namespace {

using ir::Op;
using ir::Rel;

// A smaller table is as quick to read as a store.
constexpr double kLeastRows = 1000;

// A dimension has at most this share of the rows of the query's largest table, and so changes far less.
constexpr double kDimensionShare = 1.0 / 8;

// An extract has at most this share of the rows of its largest table. Any other than a dimension changes so often
// that writing the extract must be rare.
constexpr double kMostShareOfDimension = 1.0 / 4;
constexpr double kMostShareOfOthers = 1.0 / 32;

double rows_of(const Rel* rel) { return pg::rows_of(ir::build({const_cast<Rel*>(rel), {}})); }

Cost cost_of(const Rel* rel) { return pg::cost_of(ir::build({const_cast<Rel*>(rel), rel->columns})); }

bool are_joined(const Rel* join, const Rel* one, const Rel* other) {
    return std::ranges::any_of(join->quals, [&](const Expr* qual) {
        return ir::as_equality(qual) && ir::uses_any(qual, ir::visible_columns(one)) &&
               ir::uses_any(qual, other->columns);
    });
}

class Chooser {
public:
    explicit Chooser(const PartNames& names) : names_(names) {
        for (const Rel* scan : names.scans()) largest_ = std::max(largest_, rows_of(scan));
    }

    void visit(const Rel* rel) {
        if (largest_ < kLeastRows) return;
        if (rel->op == Op::Select && rel->inputs.size() > 1) choose_dimensions(rel);
        if (rel->op != Op::Exists && rel->op != Op::LeftJoin) return;
        for (const Rel* side : rel->inputs) {
            if (is_extractable(side) && pays(side)) chosen_.push_unique(names_.of(side));
        }
        // Without an index on the keys, finding the rows of a newly wanted group would cost as much as all groups do.
        if (const Rel* groups = wanted_groups(rel);
            groups != nullptr && rows_read_by(groups) >= kLeastRows && cost_of(groups) < cost_of(rel->inputs[1]) / 2)
            chosen_.push_unique(names_.of(rel));
    }

    const Vec<uint64>& chosen() const { return chosen_; }

private:
    bool is_dimension(double rows) const { return rows <= largest_ * kDimensionShare; }

    // Those of the largest table or extract that the node's own rows come from.
    double rows_read_by(const Rel* rel) const {
        if (rel->op == Op::Scan || chosen_.contains(names_.of(rel))) return rows_of(rel);
        double most = 0;
        for (int i = 0; i < (rel->op == Op::Exists ? 1 : rel->inputs.size()); i++)
            most = std::max(most, rows_read_by(rel->inputs[i]));
        return most;
    }

    // One large table under a filter is left alone, as its keys make joins to its changes cheap.
    bool pays(const Rel* part) const {
        const double read = rows_read_by(part);
        if (read < kLeastRows) return false;
        if (is_dimension(read)) return rows_of(part) <= read * kMostShareOfDimension;
        return !std::has_single_bit(names_.of(part)) && rows_of(part) <= read * kMostShareOfOthers;
    }

    // A dimension, and the smaller ones that it leads to without gaining rows.
    static Rel* snowflake(const Rel* join, std::span<Rel*> dimensions) {
        Rel* part = part_of_join(join, {dimensions[0]});
        Vec<Rel*> members{dimensions[0]};
        for (Rel* next : dimensions.subspan(1)) {
            if (!are_joined(join, part, next)) continue;
            members.push(next);
            if (Rel* wider = part_of_join(join, members); rows_of(wider) <= rows_of(part)) {
                part = wider;
            } else {
                members.truncate(members.size() - 1);
            }
        }
        return part;
    }

    void choose_dimensions(const Rel* join) {
        Vec<Rel*> dimensions = join->inputs;
        dimensions.erase_if([&](const Rel* input) { return input->op != Op::Scan || !is_dimension(rows_of(input)); });
        std::ranges::sort(dimensions, std::greater{}, rows_of);
        while (!dimensions.empty()) {
            const Rel* part = snowflake(join, dimensions);
            const bool is_chosen = names_.of(part) != names_.of(join) && pays(part);
            const uint64 settled = is_chosen ? chosen_.push(names_.of(part)) : names_.of(dimensions[0]);
            dimensions.erase_if([&](const Rel* scan) { return (names_.of(scan) & settled) != 0; });
        }
    }

    const PartNames& names_;
    double largest_ = 0;
    Vec<uint64> chosen_;
};

}  // namespace

// A view with an extract has several stages, and could not follow a partition's fate at that partition's cost.
Vec<uint64> choose_extracts(const Rel* root) {
    const PartNames names(root);
    const auto is_partitioned = [](const Rel* scan) {
        return get_rel_relkind(scan->relid) == RELKIND_PARTITIONED_TABLE;
    };
    if (names.scans().size() < 2 || names.has_too_many() || std::ranges::any_of(names.scans(), is_partitioned))
        return {};
    Chooser chooser(names);
    ir::transformed(const_cast<Rel*>(root), [&](Rel* rel) {
        chooser.visit(rel);
        return rel;
    });
    if (chooser.chosen().empty()) return {};
    Vec<uint64> chosen{names.edition()};
    chosen.append(chooser.chosen());
    return chosen;
}

}  // namespace helios::delta
