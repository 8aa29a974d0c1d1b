#include "helios/ir/print.hpp"

namespace helios::ir {

const char* print(const Rel* rel, Fn<const char*(const Rel*)> name_of) {
    constexpr std::array kNames = {"scan",      "buffer",    "function", "join",      "map",
                                   "left join", "full join", "exists",   "array",     "union",
                                   "aggregate", "window",    "limit",    "recursion", "work table"};
    check_stack_depth();
    if (rel->op == Op::Scan) return name_of(rel);
    if (rel->op == Op::Opaque && rel->entry->rtekind == RTE_VALUES) return "values";
    Vec<const char*> inputs;
    for (const Rel* input : rel->inputs) inputs.push(print(input, name_of));
    if (inputs.size() == 1 && (rel->op == Op::Map || rel->op == Op::Union)) return inputs[0];
    if (rel->op == Op::Select && inputs.size() < 2) return inputs.empty() ? "one row" : format("filter({})", inputs[0]);
    const char* name = kNames[static_cast<int>(rel->op)];
    return inputs.empty() ? name : format("{}({})", name, join(inputs, ", "));
}

}  // namespace helios::ir
