#include "helios/commands/mentions.hpp"

namespace helios::commands {
namespace {

Vec<Oid> parts_of(Oid type) {
    Vec<Oid> parts{get_element_type(type), get_range_subtype(type), get_multirange_range(type)};
    if (get_typtype(type) == TYPTYPE_DOMAIN) parts.push(getBaseType(type));
    if (const Oid relid = get_typ_typrelid(type); OidIsValid(relid)) {
        CatCList* columns = SearchSysCacheList1(ATTNUM, ObjectIdGetDatum(relid));
        for (const CatCTup* column : std::span(columns->members, columns->n_members))
            parts.push(reinterpret_cast<Form_pg_attribute>(GETSTRUCT(&column->tuple))->atttypid);
        ReleaseSysCacheList(columns);
    }
    return parts;
}

bool contains_type(Oid type, const Vec<Oid>& wanted) {
    check_stack_depth();
    if (wanted.contains(type)) return true;
    return type >= FirstNormalObjectId &&
           std::ranges::any_of(parts_of(type), [&](Oid part) { return contains_type(part, wanted); });
}

}  // namespace

const Query* stored_query(Oid view) {
    Relation relation = try_relation_open(view, AccessShareLock);
    if (relation == nullptr) return nullptr;
    const Query* query = copy(get_view_query(relation));
    relation_close(relation, AccessShareLock);
    return query;
}

bool any_query_of(const catalog::View& view, Fn<bool(const Query*)> test) {
    Vec<Oid> views{view.definition};
    for (const Oid relation : view.relations) {
        const catalog::View* below = catalog::find_view(relation);
        if (get_rel_relkind(relation) == RELKIND_VIEW) views.push(below ? below->definition : relation);
    }
    return std::ranges::any_of(views, [&](Oid oid) {
        const Query* query = stored_query(oid);
        return query != nullptr && test(query);
    });
}

bool mentions_type(const Query* query, const Vec<Oid>& types) {
    constexpr std::array kOrigins = {T_Var, T_Const, T_FuncExpr, T_OpExpr, T_RowExpr, T_CoerceViaIO};
    return pg::any_node(query, [&](Node* node, int) {
        return std::ranges::find(kOrigins, nodeTag(node)) != kOrigins.end() && contains_type(exprType(node), types);
    });
}

}  // namespace helios::commands
