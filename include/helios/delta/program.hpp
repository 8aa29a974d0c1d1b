// How a view is maintained: a list of stages, each of which keeps one store up to date.
// A stage reads tables and the stores of earlier stages, through operators that need no state.
#pragma once

#include "helios/aggregate/decompose.hpp"
#include "helios/catalog/view.hpp"
#include "helios/delta/pipeline.hpp"
#include "helios/ir/survey.hpp"
#include "helios/storage/layout.hpp"

namespace helios::delta {

// A primitive aggregate of a Groups stage.
struct Partial {
    aggregate::Kind kind;
    Aggref* call;
    Expr* argument;  // NULL where the FILTER fails; absent if Opaque
    Oid sort_operator;
    Expr* value;     // the column that stands for its result
    int input = -1;  // the place of its argument in the stage's input
    int value_column = -1;
    int state_column = -1;  // a Count or Opaque has none
    int key = -1;           // the key whose spelling this Sample chooses
};

// What a Groups stage keeps for each group. The first partial is count(*).
struct Grouping {
    Vec<Partial> partials;

    // The store's columns that are computed from the keys and the partials' values.
    Vec<int> computed_columns;
    Exprs computed;
    Exprs having;
    int visible_column = -1;  // whether HAVING holds
};

struct Stage {
    enum class Kind : uint8_t { Rows, Groups, Window, Limit, Recursion, Recompute };

    Kind kind;
    ir::Rel* rel;   // the operator; for Rows, whatever gives them
    Exprs outputs;  // the store's first columns, over `rel`
    storage::Layout layout = {};
    Grouping* grouping = nullptr;

    // What a Rows or Groups stage reads: for Groups, the keys and then the partials' arguments.
    ir::Result input = {};
    const Pipeline* pipeline = nullptr;

    // The scans of this stage's store. For a Recursion, `work_table` is the one inside it.
    Vec<ir::Rel*> scans = {};
    ir::Rel* work_table = nullptr;
    Oid store = InvalidOid;
};

// A column of the view's storage, and what it holds.
struct Offer {
    Expr* expr;  // over the columns of Shape::input; for a grouped view, made of its keys and Aggrefs
    AttrNumber attnum;
};

// A select-project-join-group view, as matching needs it.
struct Shape {
    ir::Rel* input;  // only Scan, Select, Map, LeftJoin and FullJoin; the Scans have only the columns in use
    bool grouped;
    Vec<ir::Key> keys;
    Exprs having;

    // The outputs, then the keys, aggregates and primitives (see aggregate::decompose) that are stored as well.
    // With HAVING, every group is stored, but `visible` says where the computed outputs are set.
    Vec<Offer> offers;
    AttrNumber visible;
};

struct Slicing;

struct Program {
    Oid owner;
    catalog::Storage backend;  // of the last stage's store

    // The definition as it is maintained, with plain and real-time views expanded. Not for the planner.
    Query* query;
    ir::Survey survey;
    Vec<catalog::SourceUse> sources;
    Vec<Oid> tables;  // the sources and their descendants

    // Why it cannot be incremental. If the query itself is why, the only stage is a Recompute.
    Vec<const char*> obstacles;

    // Whether changes can be applied to its stores. If not, one stage holds only the result.
    bool keeps_states;

    // Null unless some partitions can be recomputed alone.
    const Slicing* slicing;
    const char* obstacle_to_slicing;

    // Whether other servers can do part of the work of recomputing it.
    bool has_shards;

    // Whether the result changes only when capture sees a change.
    bool fully_captured;

    // Whether a partition of one of its tables is half detached. No stored rows are right for every reader then.
    bool is_detaching;

    // As in catalog::Options.
    std::optional<Vec<uint64>> extracts;

    // The columns that the stages read from tables.
    Exprs table_columns;
    Vec<pg::Origin> origins;

    Vec<Stage*> stages;
    Vec<std::pair<const ir::Rel*, const Pipeline*>> pipelines;  // for the nodes that only filter and map one table
    Shape* shape;                                               // null for other views

    // Changes whenever the stores' contents would. The view is stale unless its own is the same.
    uint64 signature;

    MemoryContext memory;
    bool valid;

    Stage& top() const { return *stages.back(); }

    // Whether one stage keeps the view from one table, with no query.
    bool is_simple() const { return stages.size() == 1 && top().pipeline != nullptr; }
    // Whether one stage keeps the view, and its change is the source's change joined to tables that stay as they are.
    bool is_linear_in(catalog::SourceId source) const;
    bool calls_only_builtins() const {
        return std::ranges::all_of(survey.functions, [](Oid function) { return function < FirstNormalObjectId; });
    }
    bool is_incremental() const { return obstacles.empty(); }
};

// Cached, and valid until the transaction ends. Locks the view's tables if it must analyze the definition.
const Program& program_of(const catalog::View& view);

// The same, but null where that would have to wait for a lock, or the analysis fails.
const Program* try_program_of(const catalog::View& view);

// Not cached, and bound to no stores. Runs as the current user. `query` is rewritten, and is changed.
Program* analyze(Query* query, const catalog::Options& options);

// Runs `work` as the view's owner, under a restricted search path and the settings of its creation.
void as_owner(const catalog::View& view, Fn<void()> work);

// The same, but quicker where the program cannot tell the difference.
void as_owner(const catalog::View& view, const Program& program, Fn<void()> work);

// Whether this session's settings give the view's expressions the values that they have in storage.
bool settings_match(const catalog::View& view, const Program& program);

}  // namespace helios::delta
