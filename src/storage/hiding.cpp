// An anti-join would come after the scan's conditions. A function that costs next to nothing comes first among them,
// and leaves the indexes usable, which a security barrier would not.
#include "helios/storage/hiding.hpp"

#include "helios/storage/sieve.hpp"

namespace helios::storage {
namespace {

int64 number_of(Datum key, Oid type) {
    return type == TIDOID ? encoded(reinterpret_cast<ItemPointer>(DatumGetPointer(key))) : DatumGetInt64(key);
}

struct Keys {
    Oid type;
    Vec<int64> sorted = {};
    Sieve sieve = {};

    bool contain(Datum key) const {
        const int64 number = number_of(key, type);
        return sieve.may_hold(number) && std::ranges::binary_search(sorted, number);
    }
};

Keys* keys_in(ArrayType* array) {
    Keys* keys = make<Keys>(ARR_ELEMTYPE(array));
    if (keys->type != TIDOID && keys->type != INT8OID)
        pg::fail(ERRCODE_DATATYPE_MISMATCH, "invalid type of key", "This function is internal to helios_mv.");
    ArrayIterator each_key = array_create_iterator(array, 0, nullptr);
    Datum key = 0;
    for (bool is_null = false; array_iterate(each_key, &key, &is_null);) {
        if (!is_null) keys->sorted.push(number_of(key, keys->type));
    }
    std::ranges::sort(keys->sorted);
    keys->sieve = Sieve(keys->sorted.size());
    for (const int64 number : keys->sorted) keys->sieve.add(number);
    return keys;
}

}  // namespace

int64 encoded(ItemPointer tid) {
    return int64{ItemPointerGetBlockNumberNoCheck(tid)} << 16 | ItemPointerGetOffsetNumberNoCheck(tid);
}

// The planner expects IS NOT NULL to keep nearly all rows.
ir::Rel* hiding(ir::Rel* rows, Expr* key, pg::Buffer* keys) {
    if (keys->empty()) return rows;
    Expr* array = ir::new_column({get_array_type(keys->types()[0].oid)});
    ir::Rel* with_keys = make<ir::Rel>(ir::Rel{.op = ir::Op::Array,
                                               .inputs = {rows, ir::make_buffer(keys, ir::new_columns(keys->types()))},
                                               .columns = {array}});
    return ir::make_select({with_keys},
                           {pg::null_test(pg::call(pg::support_function("unless_among"), {key, array}), IS_NOT_NULL)});
}

}  // namespace helios::storage

// True, or NULL if the key is in the array. The first call's array stands for all.
HELIOS_FUNCTION(helios_unless_among) {
    using namespace helios;  // NOLINT(google-build-using-namespace)
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) PG_RETURN_BOOL(true);
    FmgrInfo* call = fcinfo->flinfo;
    if (call->fn_extra == nullptr)
        call->fn_extra = in_context(call->fn_mcxt, [&] { return storage::keys_in(PG_GETARG_ARRAYTYPE_P(1)); });
    fcinfo->isnull = static_cast<storage::Keys*>(call->fn_extra)->contain(PG_GETARG_DATUM(0));
    PG_RETURN_BOOL(true);
}
