// Marking the chosen extracts in a tree.
#include "helios/delta/extracts.hpp"

namespace helios::delta {
namespace {

using ir::Op;
using ir::Rel;

Rel* as_extract(Rel* rel) {
    Rel* extract = ir::make_map(rel, {}, {});
    extract->is_extract = true;
    return extract;
}

// The extract takes the place of its first table, since a later input may depend on any of them.
Rel* with_part_extracted(Rel* join, const PartNames& names, uint64 name) {
    Vec<Rel*> members = join->inputs;
    members.erase_if([&](const Rel* input) { return input->op != Op::Scan || (names.of(input) & name) == 0; });
    Rel* part = part_of_join(join, members);
    if (names.of(part) != name || name == names.of(join)) return join;

    Rel* changed = make<Rel>(*join);
    *std::ranges::find(changed->inputs, members[0]) = as_extract(part);
    changed->inputs.erase_if([&](Rel* input) { return members.contains(input); });
    changed->quals.erase_if([&](Expr* qual) { return part->quals.contains(qual); });
    return changed;
}

Rel* with_sides_extracted(const Rel* join, Fn<bool(const Rel*)> is_chosen) {
    Rel* changed = make<Rel>(*join);
    for (Rel*& side : changed->inputs) {
        if (is_chosen(side) && is_extractable(side)) side = as_extract(side);
    }
    if (Rel* groups = is_chosen(join) ? wanted_groups(changed) : nullptr) changed->inputs[1] = groups;
    return changed;
}

}  // namespace

PartNames::PartNames(const Rel* root) {
    ir::any_rel(root, [&](const Rel* rel) {
        if (rel->op == Op::Scan) scans_.push_unique(rel);
        for (const int trait : {static_cast<int>(rel->op), rel->inputs.size(), rel->quals.size()})
            edition_ = hash_combine64(edition_, trait);
        return false;
    });
}

uint64 PartNames::of(const Rel* part) const {
    uint64 name = 0;
    ir::any_rel(part, [&](const Rel* rel) {
        if (rel->op == Op::Scan) name |= uint64{1} << (std::ranges::find(scans_, rel) - scans_.begin());
        return false;
    });
    return name;
}

Rel* with_extracts(Rel* root, const Vec<uint64>& chosen) {
    const PartNames names(root);
    if (chosen.empty() || chosen[0] != names.edition() || names.has_too_many()) return root;
    const std::span<uint64> parts(chosen.begin() + 1, chosen.end());
    const auto is_chosen = [&](const Rel* part) { return std::ranges::find(parts, names.of(part)) != parts.end(); };
    return ir::transformed(root, [&](Rel* rel) {
        if (rel->op == Op::Exists || rel->op == Op::LeftJoin) return with_sides_extracted(rel, is_chosen);
        for (const uint64 name : parts) {
            if (rel->op == Op::Select) rel = with_part_extracted(rel, names, name);
        }
        return rel;
    });
}

Rel* part_of_join(const Rel* join, const Vec<Rel*>& inputs) {
    Exprs columns;
    for (const Rel* input : inputs) columns.append(input->columns);
    Exprs quals = join->quals;
    quals.erase_if([&](const Expr* qual) { return !ir::uses_only(qual, columns) || !ir::uses_any(qual, columns); });
    return ir::make_select(inputs, quals);
}

bool is_extractable(const Rel* rel) {
    const auto is_more = [](const Rel* node) {
        return node->op != Op::Scan && node->op != Op::Select && node->op != Op::Exists && !node->is_extract;
    };
    return rel->op != Op::Scan && ir::reads_tables(rel) && !ir::any_rel(rel, is_more) && ir::free_columns(rel).empty();
}

// The input is joined to the left side's distinct keys. Each of its rows equals one of these at most, and either all
// rows of a group do or none, provided that the join tells values apart as both groupings do.
Rel* wanted_groups(const Rel* join) {
    if (join->op != Op::LeftJoin || join->inputs[1]->op != Op::Aggregate) return nullptr;
    if (ir::any_rel(join, [](const Rel* node) { return node->op == Op::WorkTable; })) return nullptr;
    const Rel* groups = join->inputs[1];
    const Exprs left = ir::visible_columns(join->inputs[0]);
    Rel* wanted = ir::make_aggregate(join->inputs[0], {}, {});
    Exprs quals;
    for (const Expr* qual : join->quals) {
        const OpExpr* test = copy(ir::as_equality(qual));
        if (test == nullptr) continue;
        const std::span<Expr*> sides = each<Expr>(test->args);
        const int own = ir::uses_any(sides[0], left) ? 1 : 0;
        const int place = ir::position(groups->columns, sides[own]);
        const ir::Key key = ir::key_of(sides[1 - own]);
        if (place < 0 || place >= groups->keys.size() || !ir::uses_only(key.expr, left)) continue;
        if (!ir::agrees_with(test, key) || !ir::agrees_with(test, groups->keys[place])) continue;
        wanted->keys.push(key);
        sides[own] = groups->keys[place].expr;
        sides[1 - own] = wanted->columns.push(ir::new_column(pg::type_of(key.expr)));
        quals.push(as_expr(test));
    }
    if (quals.empty() || !ir::free_columns(join).empty()) return nullptr;
    Rel* restricted = make<Rel>(*groups);
    restricted->inputs[0] = ir::make_select({groups->inputs[0], wanted}, quals);
    return restricted;
}

}  // namespace helios::delta
