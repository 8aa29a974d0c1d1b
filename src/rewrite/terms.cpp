#include "helios/rewrite/terms.hpp"

namespace helios::rewrite {
namespace {

constexpr int kMostTerms = 16;

Vec<Term> product(const Vec<Term>& left, const Vec<Term>& right) {
    Vec<Term> terms;
    for (const Term& first : left) {
        for (const Term& second : right) {
            terms.push({first.factors, first.is_negative != second.is_negative}).factors.append(second.factors);
        }
    }
    return terms;
}

// Without the casts that change an integer's type and not its value.
Expr* without_widening(Expr* value) {
    constexpr std::array kWidenings = {F_NUMERIC_INT2, F_NUMERIC_INT4, F_NUMERIC_INT8,
                                       F_INT8_INT2,    F_INT8_INT4,    F_INT4_INT2};
    const auto* cast = AS(FuncExpr, value);
    const bool widens = cast != nullptr && std::ranges::find(kWidenings, cast->funcid) != kWidenings.end();
    return widens ? without_widening(as_expr(linitial(cast->args))) : value;
}

}  // namespace

bool is_exact_number(const Expr* value) {
    const Oid type = pg::type_of(value).oid;
    return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID;
}

Expr* as_numeric(Expr* value) { return pg::type_of(value).oid == NUMERICOID ? value : pg::cast(value, NUMERICOID); }

std::optional<Vec<Term>> terms_of(Expr* value, Fn<bool(Expr*)> is_factor) {
    check_stack_depth();
    value = without_widening(value);
    const auto* operation = AS(OpExpr, value);
    const std::span<Expr*> operands = each<Expr>(operation ? operation->args : NIL);
    if (operands.size() == 1 && operation->opno < FirstNormalObjectId && is_exact_number(operands[0]) &&
        strcmp(get_opname(operation->opno), "-") == 0) {
        return terms_of(pg::builtin_operator("*", pg::int4_const(-1), operands[0]), is_factor);
    }
    const bool is_exact =
        operands.size() == 2 && operation->opno < FirstNormalObjectId && std::ranges::all_of(operands, is_exact_number);
    const std::string_view name = is_exact ? get_opname(operation->opno) : "";
    if ((name != "+" && name != "-" && name != "*") || is_factor(value)) return Vec<Term>{{{value}}};

    std::optional<Vec<Term>> terms = terms_of(operands[0], is_factor);
    const std::optional<Vec<Term>> others = terms ? terms_of(operands[1], is_factor) : std::nullopt;
    if (!others) return std::nullopt;
    if (name == "*") {
        terms = product(*terms, *others);
    } else {
        for (const Term& term : *others) terms->push({term.factors, term.is_negative != (name == "-")});
    }
    return terms->size() <= kMostTerms ? terms : std::nullopt;
}

bool is_finite(Expr* value) {
    const pg::Type type = pg::type_of(value);
    if (type.oid != NUMERICOID || type.typmod >= 0) return true;
    if (const Const* number = AS(Const, value))
        return number->constisnull || !numeric_is_inf(DatumGetNumeric(number->constvalue));
    const auto* operation = AS(OpExpr, value);
    return operation != nullptr && operation->opno < FirstNormalObjectId &&
           std::ranges::all_of(
               each<Expr>(operation->args), [](Expr* operand) { return is_finite(without_widening(operand)); });
}

}  // namespace helios::rewrite
