// A writer need not be allowed to read the views that its commit keeps, and a message can quote their rows.
#include "helios/refresh/refresh.hpp"

namespace helios::refresh {
namespace {

struct Audience {
    const catalog::View* view;
    Oid writer;
};

bool may_read_all(const catalog::View& view, Oid role) {
    const auto is_open = [&](Oid relation) { return pg::is_open_to(relation, role); };
    return has_privs_of_role(role, pg::relation_owner(view.oid)) || std::ranges::all_of(view.relations, is_open);
}

bool may_quote_rows(int code) {
    const int category = ERRCODE_TO_CATEGORY(code);
    return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
           category == ERRCODE_PLPGSQL_ERROR;
}

void withhold(const Audience& audience) {
    if (may_read_all(*audience.view, audience.writer)) return;
    const ErrorData* report = CopyErrorData();
    errdetail_log("%s. %s", report->message, report->detail ? report->detail : "");
    errmsg("could not bring view %s up to date", pg::relation_name(audience.view->oid));
    errdetail("The cause may quote rows that this role cannot read, and is in the server's log.");
    errhint("Ask the view's owner.");
}

}  // namespace

void withholding_rows(const catalog::View& view, Fn<void()> upkeep) {
    Audience audience{&view, GetUserId()};
    const auto on_report = [](void* argument) {
        if (may_quote_rows(geterrcode()))
            in_context(TopTransactionContext, [&] { withhold(*static_cast<Audience*>(argument)); });
    };
    ErrorContextCallback callback{error_context_stack, on_report, &audience};
    error_context_stack = &callback;
    upkeep();
    error_context_stack = callback.previous;
}

}  // namespace helios::refresh
