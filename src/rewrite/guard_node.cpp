#include "helios/rewrite/guard_node.hpp"

namespace helios::rewrite {
namespace {

// Plans are copied, so a guard is kept as a list of nodes: one for each of these, in this order.
auto fields_of(Guard& guard) {
    Rewrite& rewrite = guard.rewrite;
    Premises& premises = rewrite.premises;
    return std::tie(rewrite.query, rewrite.plan, rewrite.views, rewrite.cost_saved, premises.preconditions,
                    premises.probes, premises.foreign_keys, guard.named, guard.cursor_options, guard.invalidations);
}

void* packed(void* node) { return node; }
void* packed(int value) { return makeInteger(value); }
void* packed(Oid value) { return makeInteger(static_cast<int>(value)); }
void* packed(Cost value) {
    return makeConst(FLOAT8OID, -1, InvalidOid, sizeof(Cost), Float8GetDatum(value), false, true);
}

template <typename T>
void* packed(const Vec<T>& items) {
    List* list = NIL;
    for (const T item : items) list = lappend(list, packed(item));
    return list;
}

template <typename T>
void unpack(void* node, T*& value) {
    value = static_cast<T*>(node);
}
void unpack(void* node, int& value) { value = intVal(node); }
void unpack(void* node, Oid& value) { value = static_cast<Oid>(intVal(node)); }
void unpack(void* node, Cost& value) { value = DatumGetFloat8(castNode(Const, node)->constvalue); }

template <typename T>
void unpack(void* node, Vec<T>& items) {
    for (void* item : each<void>(static_cast<List*>(node))) unpack(item, items.push({}));
}

const Report& report_of(const CustomScanState* state) {
    const auto* pointer = linitial_node(Const, castNode(CustomScan, state->ss.ps.plan)->custom_private);
    return *reinterpret_cast<const Report*>(DatumGetPointer(pointer->constvalue));
}

void begin(CustomScanState* state, EState* executor, int flags) {
    outerPlanState(state) = ExecInitNode(outerPlan(state->ss.ps.plan), executor, flags);
    state->ss.ps.resultopsset = true;
    state->ss.ps.resultopsfixed = false;
}

void end(CustomScanState* state) {
    ExecEndNode(outerPlanState(state));
    for (pg::Buffer* buffer : report_of(state).buffers) buffer->release();
}

void explain(CustomScanState* state, List* /*ancestors*/, ExplainState* output) {
    const Report& report = report_of(state);
    ExplainPropertyText("Views", join(report.views, ", "), output);
    if (report.branch == nullptr) return;
    ExplainPropertyText("Branch", report.branch, output);
    if (report.reason != nullptr) ExplainPropertyText("Reason", report.reason, output);
    ExplainPropertyInteger("Changes Merged", nullptr, report.changes_merged, output);
}

Node* create_state(CustomScan* /*plan*/) {
    static const CustomExecMethods methods = [] {
        CustomExecMethods filled{};
        filled.CustomName = "Helios Guard";
        filled.BeginCustomScan = begin;
        filled.ExecCustomScan = [](CustomScanState* state) { return ExecProcNode(outerPlanState(state)); };
        filled.EndCustomScan = end;
        filled.ReScanCustomScan = [](CustomScanState* state) { ExecReScan(outerPlanState(state)); };
        filled.ExplainCustomScan = explain;
        return filled;
    }();
    CustomScanState* state = makeNode(CustomScanState);
    state->methods = &methods;
    return as_node(state);
}

const CustomScanMethods kMethods = {"Helios Guard", create_state};

PlannedStmt* with_node(const PlannedStmt* statement, List* data) {
    Plan* child = statement->planTree;
    CustomScan* guard = makeNode(CustomScan);
    guard->methods = &kMethods;
    guard->custom_private = data;
    guard->flags = ExecSupportsBackwardScan(child) ? CUSTOMPATH_SUPPORT_BACKWARD_SCAN : 0;
    Plan* plan = &guard->scan.plan;
    plan->lefttree = child;
    plan->plan_node_id = -1;
    plan->startup_cost = child->startup_cost;
    plan->total_cost = child->total_cost;
    plan->plan_rows = child->plan_rows;
    plan->plan_width = child->plan_width;
    for (auto* target : each<TargetEntry>(child->targetlist)) {
        TargetEntry* passed = flatCopyTargetEntry(target);
        passed->expr = as_expr(makeVarFromTargetEntry(OUTER_VAR, target));
        plan->targetlist = lappend(plan->targetlist, passed);
    }
    auto* guarded = make<PlannedStmt>(*statement);
    guarded->planTree = plan;
    return guarded;
}

}  // namespace

PlannedStmt* with_guard(const PlannedStmt* statement, Guard guard) {
    const auto pack = [](const auto&... fields) { return to_list(std::array{packed(fields)...}); };
    return with_node(statement, std::apply(pack, fields_of(guard)));
}

PlannedStmt* with_report(const PlannedStmt* statement, const Report* report) {
    return with_node(statement, lappend(NIL, makeConst(INTERNALOID, -1, InvalidOid, sizeof(Datum),
                                                       PointerGetDatum(report), false, true)));
}

bool is_guarded(const PlannedStmt* statement) {
    const auto* node = AS(CustomScan, statement->planTree);
    return node != nullptr && node->methods == &kMethods;
}

Guard guard_of(const PlannedStmt* statement) {
    const List* data = castNode(CustomScan, statement->planTree)->custom_private;
    Guard guard{};
    int next = 0;
    std::apply([&](auto&... fields) { (unpack(list_nth(data, next++), fields), ...); }, fields_of(guard));
    return guard;
}

PlannedStmt* without_guard(const PlannedStmt* statement) {
    auto* plain = make<PlannedStmt>(*statement);
    plain->planTree = outerPlan(statement->planTree);
    return plain;
}

void register_guard_node() { RegisterCustomScanMethods(&kMethods); }

}  // namespace helios::rewrite
