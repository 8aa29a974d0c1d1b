// Turning a translated query into stages. Private to src/delta/.
#pragma once

#include "helios/delta/program.hpp"

namespace helios::delta {

inline constexpr int kMostKeysInIndex = 6;

// Sets the program's stages, or adds to its obstacles. `names` and `types` are those of the view's columns.
void plan_stages(Program& program, const ir::Result& result, const Vec<const char*>& names, const Vec<pg::Type>& types);

// Makes DISTINCT aggregates plain ones, over the rows of further Aggregates. The columns stay the same.
ir::Rel* without_distinct(ir::Rel* rel);

// Takes a left join from under an Aggregate, if it can. Its count(*) is then not that of the join's rows.
ir::Rel* without_left_join(ir::Rel* rel);

// Completes a stage whose `rel` is an Aggregate and whose layout has the outputs so far.
void plan_groups(Stage& stage, const Exprs& having, bool keeps_states = true);

// `aggregate` is as translated, and null for a view without one.
Shape* shape_of(const Stage& top, ir::Rel* input, const ir::Rel* aggregate, const ir::Result& result,
                const Exprs& having);

}  // namespace helios::delta
