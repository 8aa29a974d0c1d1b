// Exact arithmetic, multiplied out.
#pragma once

#include "helios/rewrite/exprs.hpp"

namespace helios::rewrite {

// A product, added or subtracted.
struct Term {
    Exprs factors;
    bool is_negative = false;
};

bool is_exact_number(const Expr* value);
Expr* as_numeric(Expr* value);

// `is_factor` says which parts to leave whole. Gives up on an expression of very many terms.
std::optional<Vec<Term>> terms_of(Expr* value, Fn<bool(Expr*)> is_factor);

// False only for numbers that can be infinite.
bool is_finite(Expr* value);

}  // namespace helios::rewrite
