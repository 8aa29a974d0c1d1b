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

// Those of the node's conditions that join the two, but for ORs, which no index serves.
Exprs conditions_between(const Rel* node, const Exprs& columns, const Rel* scan) {
    Exprs quals = node->quals;
    quals.erase_if([&](const Expr* qual) {
        return is_orclause(qual) || !ir::uses_any(qual, columns) || !ir::uses_any(qual, scan->columns);
    });
    return quals;
}

bool equates_a_column(const Expr* qual, const Exprs& columns) {
    const OpExpr* test = ir::as_equality(qual);
    return test != nullptr && std::ranges::any_of(each<Node>(test->args), [&](Node* side) {
               return ir::position(columns, as_expr(strip_implicit_coercions(side))) >= 0;
           });
}

// Without an index on the keys, finding the rows of one newly wanted group would cost as much as reading all rows.
bool pays_to_restrict(const Rel* join) {
    const Rel* groups = wanted_groups(join);
    if (groups == nullptr) return false;
    Rel for_one = *join;
    for_one.inputs[0] = ir::make_limit(join->inputs[0], {}, {}, pg::int8_const(1));
    return cost_of(groups) < cost_of(join->inputs[1]) / 2 &&
           cost_of(wanted_groups(&for_one)) < cost_of(join->inputs[1]->inputs[0]) / 2;
}

class Chooser {
public:
    Chooser(const Rel* root, const PartNames& names) : root_(root), names_(names) {
        for (const Rel* scan : names.scans()) largest_ = std::max(largest_, rows_of(scan));
    }

    void visit(const Rel* rel) {
        if (largest_ < kLeastRows) return;
        if (rel->op == Op::Select && rel->inputs.size() > 1) choose_dimensions(rel);
        if (rel->op != Op::Exists && rel->op != Op::LeftJoin) return;
        for (const Rel* side : rel->inputs) {
            if (is_extractable(side) && pays(side)) chosen_.push_unique(names_.of(side));
        }
        if (pays_to_restrict(rel) && rows_read_by(rel->inputs[1]) >= kLeastRows) chosen_.push_unique(names_.of(rel));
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

    // A store's indexes serve only equalities on its columns, where the table's may serve any join.
    bool is_found_by_columns(const Rel* part) const {
        const Exprs columns = ir::visible_columns(part);
        const auto is_served = [&](const Expr* qual) { return equates_a_column(qual, columns); };
        return !ir::any_rel(root_, [&](const Rel* node) {
            return std::ranges::any_of(names_.scans(), [&](const Rel* scan) {
                const Exprs quals = conditions_between(node, columns, scan);
                return (names_.of(scan) & names_.of(part)) == 0 && !quals.empty() &&
                       std::ranges::none_of(quals, is_served);
            });
        });
    }

    // One large table under a filter is left alone, as its keys make joins to its changes cheap.
    bool pays(const Rel* part) const {
        const double read = rows_read_by(part);
        if (read < kLeastRows || !is_found_by_columns(part)) return false;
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

    const Rel* root_;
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
    Chooser chooser(root, names);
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
