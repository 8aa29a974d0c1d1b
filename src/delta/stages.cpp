// Gives each operator that needs state a stage, and puts a scan of its store in the operator's place.
#include "helios/delta/stages.hpp"

#include "helios/delta/extracts.hpp"
#include "helios/delta/run.hpp"
#include "helios/ir/simplify.hpp"

namespace helios::delta {
namespace {

using ir::Op;
using ir::Rel;
using Kind = Stage::Kind;

constexpr int kMostStages = 128;

// How often the recursive term reads its work table, where anything but a join or filter of it counts as many.
int work_table_uses(const Rel* rel, bool is_linear) {
    if (rel->op == Op::WorkTable) return is_linear ? 1 : 2;
    if (rel->op == Op::Recursive) return 0;
    int uses = 0;
    for (int i = 0; i < rel->inputs.size(); i++) {
        const bool is_left = i == 0 && (rel->op == Op::LeftJoin || rel->op == Op::Exists);
        uses += work_table_uses(rel->inputs[i], is_linear && (rel->op == Op::Select || rel->op == Op::Map || is_left));
    }
    return uses;
}

Expr* partition_hash(const Vec<ir::Key>& keys) {
    return pg::call(pg::support_function("key_hash"), ir::exprs_of(keys));
}

// A join's conditions on one table move down to it, so that changes which fail them are dropped as they are read.
void push_filters_down(Rel* join) {
    const bool is_inner = join->op == Op::Select && join->inputs.size() > 1;
    if (!is_inner && join->op != Op::LeftJoin) return;
    for (int i = is_inner ? 0 : 1; i < join->inputs.size(); i++) {
        Rel*& input = join->inputs[i];
        if (input->op != Op::Scan) continue;
        Exprs own;
        Exprs others;
        for (Expr* qual : join->quals)
            (ir::uses_only(qual, input->columns) && ir::uses_any(qual, input->columns) ? own : others).push(qual);
        input = ir::make_select({input}, own);
        join->quals = others;
    }
}

class Planner {
public:
    explicit Planner(Program& program) : program_(program) {}

    void plan(const ir::Result& result, const Vec<const char*>& names, const Vec<pg::Type>& types) {
        ir::prune({result});
        const bool filters = result.rel->op == Op::Select && result.rel->inputs.size() == 1;
        Rel* below = filters ? result.rel->inputs[0] : result.rel;
        const Exprs having = filters ? result.rel->quals : Exprs{};
        const bool groups = below->op == Op::Aggregate && ir::reads_tables(below) && !has_subquery(having) &&
                            !has_subquery(result.outputs);

        Rel* rel = groups ? below : result.rel;
        if (program_.keeps_states) {
            // A left join stays under the view's own groups, whose count(*) rewrites use.
            rel = optimized({rel, groups ? rel->needed : result.outputs});
            rel = groups ? with_lowered_inputs(without_distinct(rel)) : lower(rel);
        }
        Stage* top =
            make<Stage>(Stage{.kind = groups ? Kind::Groups : Kind::Rows, .rel = rel, .outputs = result.outputs});
        top->layout.backend = program_.backend;
        for (int i = 0; i < names.size(); i++) top->layout.add_column(names[i], types[i]);
        if (groups) {
            plan_groups(*top, having, program_.keeps_states);
            if (rel->keys.size() == 1) top->layout.add_lookup_index(top->layout.key[0]);
        } else {
            finish_rows(*top, 0);
        }
        program_.stages.push(top);
        program_.shape =
            shape_of(*top, groups ? below->inputs[0] : result.rel, groups ? below : nullptr, result, having);
        finish();
    }

private:
    // Chooses the program's extracts, unless it has them.
    Rel* optimized(const ir::Result& result) {
        Rel* rel = ir::with_implied_filters(result.rel);
        if (!program_.extracts) program_.extracts = choose_extracts(rel);
        rel = ir::with_inner_joins(with_extracts(rel, *program_.extracts));
        ir::prune({{rel, result.outputs}});
        return rel;
    }

    Rel* lower(Rel* rel) {
        check_stack_depth();
        for (const auto& [original, replacement] : lowered_) {
            if (original == rel) return replacement;
        }
        Rel* replacement = program_.stages.size() > kMostStages ? rel : lower_once(rel);
        lowered_.push({rel, replacement});
        return replacement;
    }

    Rel* lower_once(Rel* rel) {
        if (!ir::reads_tables(rel)) return with_lowered_inputs(rel);
        switch (rel->op) {
            case Op::Aggregate:
                return lower_aggregate(rel);
            case Op::Window:
                return rel->columns.empty() ? lower(rel->inputs[0]) : lower_window(rel);
            case Op::Limit:
                return lower_limit(rel);
            case Op::Recursive:
                return lower_recursive(rel);
            case Op::WorkTable:
                return lower_work_table(rel);
            default:
                return rel->is_extract ? lower_extract(rel) : with_lowered_inputs(rel);
        }
    }

    Rel* with_lowered_inputs(const Rel* rel) {
        Rel* lowered = make<Rel>(*rel);
        for (Rel*& input : lowered->inputs) input = lower(input);
        push_filters_down(lowered);
        return lowered;
    }

    static Stage* new_stage(Kind kind, Rel* rel, const Exprs& outputs) {
        Stage* stage = make<Stage>(Stage{.kind = kind, .rel = rel, .outputs = outputs});
        for (const Expr* output : outputs)
            stage->layout.add_column(format("c{}", stage->layout.types.size() + 1), pg::type_of(output));
        return stage;
    }

    // Stored expressions get new columns, and stored columns keep their names.
    Rel* add_stage(Stage* stage) {
        Rel* scan = ir::make_scan(InvalidOid, false, {}, {});
        for (Expr* output : stage->outputs) {
            scan->columns.push(ir::is_column(output) ? output : ir::new_column(pg::type_of(output)));
            scan->attnums.push(static_cast<AttrNumber>(scan->columns.size()));
        }
        program_.stages.push(stage);
        return stage->scans.push(scan);
    }

    // A row is its own key. The key index leads with the output `leading`, and goes on if rows are distinct.
    static void finish_rows(Stage& stage, int leading, const Vec<Oid>& equalities = {}) {
        Vec<int> key;
        for (int i = 0; i < stage.outputs.size(); i++) key.push((leading + i) % stage.outputs.size());
        stage.layout.finish(key, equalities, equalities.empty() ? 1 : kMostKeysInIndex);
        stage.input = {stage.rel, stage.outputs};
    }

    Rel* lower_aggregate(Rel* rel) {
        Stage* stage =
            new_stage(Kind::Groups, with_lowered_inputs(without_left_join(without_distinct(rel))), rel->columns);
        plan_groups(*stage, {});
        return add_stage(stage);
    }

    Rel* lower_extract(const Rel* rel) {
        Stage* stage = new_stage(Kind::Rows, lower(rel->inputs[0]), rel->needed);
        finish_rows(*stage, 0);
        return add_stage(stage);
    }

    // The store holds the input too, so a partition is recomputed without going back to the tables.
    Rel* lower_window(const Rel* rel) {
        Exprs outputs = rel->inputs[0]->needed;
        outputs.append(rel->columns);
        if (!rel->keys.empty()) outputs.push(partition_hash(rel->keys));
        Stage* stage = new_stage(Kind::Window, with_lowered_inputs(rel), outputs);
        finish_rows(*stage, outputs.size() - 1);
        stage->input = {stage->rel->inputs[0], rel->inputs[0]->needed};
        return add_stage(stage);
    }

    // The input gets a store with an index in the limit's order, from which the leading rows are read again.
    Rel* lower_limit(const Rel* rel) {
        if (rel->order.empty() && rel->keys.empty() &&
            ir::any_rel(rel, [](const Rel* node) { return node->op == Op::Recursive; })) {
            program_.obstacles.push("a LIMIT may be all that ends a recursive query");
        }
        Exprs stored = rel->needed;
        Vec<int> places;
        for (const Vec<ir::Key>* keys : {&rel->keys, &rel->order}) {
            for (const ir::Key& key : *keys) {
                if (ir::position(stored, key.expr) < 0) stored.push(key.expr);
                places.push(ir::is_column(key.expr) ? ir::position(stored, key.expr) : stored.size() - 1);
            }
        }
        Vec<storage::IndexColumn> index;
        if (!rel->keys.empty()) index.push({stored.size()});
        if (!rel->keys.empty()) stored.push(partition_hash(rel->keys));
        Stage* ranked = new_stage(Kind::Rows, lower(rel->inputs[0]), stored);
        finish_rows(*ranked, 0);

        Rel* limit = make<Rel>(*rel);
        const Rel* scan = limit->inputs[0] = add_stage(ranked);
        int next = 0;
        for (ir::Key& key : limit->keys) key.expr = scan->columns[places[next++]];
        for (ir::Key& key : limit->order) {
            key.expr = scan->columns[places[next]];
            index.push({places[next++], key.order != ir::key_of(key.expr).order, key.nulls_first});
        }
        ranked->layout.add_order_index(index);

        Exprs outputs = rel->needed;
        ir::add_columns(outputs, ir::exprs_of(limit->keys));
        if (!rel->keys.empty()) outputs.push(scan->columns.back());
        Stage* stage = new_stage(Kind::Limit, limit, outputs);
        finish_rows(*stage, std::max(outputs.size() - 1, 0));
        return add_stage(stage);
    }

    // With UNION ALL, each row also notes the round that made it.
    Rel* lower_recursive(const Rel* rel) {
        if (work_table_uses(rel->inputs[1], true) != 1) {
            program_.obstacles.push("a recursive term groups, limits or reuses the rows of the previous round");
            return make<Rel>(*rel);
        }
        Rel* recursion = make<Rel>(*rel);
        recursion->inputs[0] = lower(rel->inputs[0]);
        Rel* outer_work_table = std::exchange(work_table_, nullptr);
        recursion->inputs[1] = lower(rel->inputs[1]);
        Rel* work_table = std::exchange(work_table_, outer_work_table);

        Vec<Oid> equalities;
        for (const ir::Key& key : rel->keys) equalities.push(key.equality);
        if (rel->keys.empty()) {
            recursion->columns.push(ir::new_column({INT4OID}));
            recursion->branches[0].push(pg::int4_const(0));
            Expr* round = work_table->columns.push(ir::new_column({INT4OID}));
            recursion->branches[1].push(pg::builtin_operator("+", round, pg::int4_const(1)));
        }
        for (int i = 1; i <= work_table->columns.size(); i++) work_table->attnums.push(static_cast<AttrNumber>(i));
        Stage* stage = new_stage(Kind::Recursion, recursion, recursion->columns);
        stage->work_table = work_table;
        finish_rows(*stage, 0, equalities);

        return add_stage(stage);
    }

    Rel* lower_work_table(const Rel* rel) { return work_table_ = ir::make_scan(InvalidOid, false, rel->columns, {}); }

    // A store gets an index on each of its columns that a join or a recomputation looks up.
    void index_lookups(const Exprs& looked_up) {
        for (Stage* stage : program_.stages) {
            Vec<Rel*> scans = stage->scans;
            if (stage->work_table != nullptr) scans.push(stage->work_table);
            for (const Rel* scan : scans) {
                for (const Expr* column : looked_up) {
                    const int place = ir::position(scan->columns, as_expr(strip_implicit_coercions(as_node(column))));
                    if (place >= 0) stage->layout.add_lookup_index(scan->attnums[place] - 1);
                }
            }
        }
    }

    void index_joins(const Rel* rel) {
        for (const Expr* qual : with_inverses(rel->quals)) {
            const bool is_local = ir::any_rel(
                rel, [&](const Rel* node) { return node->op == Op::Scan && ir::uses_only(qual, node->columns); });
            if (is_local) continue;

            const OpExpr* test = ir::as_equality(qual);
            if (test == nullptr) continue;
            Exprs operands;
            operands.append(each<Expr>(test->args));
            index_lookups(through_renaming(rel, operands));
        }
    }

    // Adds the columns that these are only other names for.
    static Exprs through_renaming(const Rel* root, Exprs columns) {
        ir::any_rel(root, [&](const Rel* rel) {
            for (int i = 0; rel->op == Op::Union && i < rel->columns.size(); i++) {
                if (ir::position(columns, rel->columns[i]) < 0) continue;
                for (const Exprs& branch : rel->branches) columns.push(branch[i]);
            }
            return false;
        });
        return columns;
    }

    void finish() {
        if (program_.stages.size() > kMostStages)
            program_.obstacles.push(format("upkeep would take more than {} stores", kMostStages));
        if (!program_.obstacles.empty()) return;
        Vec<ir::Result> roots;
        for (const Stage* stage : program_.stages) {
            roots.push({stage->rel, stage->kind == Kind::Groups ? stage->rel->columns : stage->outputs});
            roots.push(stage->input);
            if (stage->work_table != nullptr) roots.push({stage->rel->inputs[1], stage->work_table->columns});
        }
        ir::prune(roots);
        for (Stage* stage : program_.stages) {
            if (stage->kind == Kind::Rows || stage->kind == Kind::Groups) stage->pipeline = Pipeline::of(stage->input);
            ir::any_rel(stage->rel, [&](const Rel* rel) {
                index_joins(rel);
                if (const Pipeline* pipeline = Pipeline::of({const_cast<Rel*>(rel), rel->needed}))
                    program_.pipelines.push({rel, pipeline});
                return false;
            });
            check_storable(stage->layout);
        }
    }

    void check_storable(const storage::Layout& layout) {
        for (const pg::Type& type : layout.types) {
            if (get_typtype(type.oid) == TYPTYPE_PSEUDO ||
                (type_is_collatable(type.oid) && !OidIsValid(type.collation))) {
                program_.obstacles.push(
                    format("an intermediate value of type {} cannot be stored", format_type_be(type.oid)));
            }
        }
        if (layout.types.size() > MaxHeapAttributeNumber) program_.obstacles.push("upkeep would take too many columns");
    }

    Program& program_;
    Vec<std::pair<Rel*, Rel*>> lowered_;
    Rel* work_table_ = nullptr;
};

}  // namespace

void plan_stages(Program& program, const ir::Result& result, const Vec<const char*>& names,
                 const Vec<pg::Type>& types) {
    Planner(program).plan(result, names, types);
}

}  // namespace helios::delta
