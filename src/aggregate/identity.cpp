#include "helios/aggregate/identity.hpp"

namespace helios::aggregate {
namespace {

FmgrInfo* function_info(Oid function) {
    auto* info = make<FmgrInfo>();
    fmgr_info(function, info);
    return info;
}

// A short value's Datum may or may not be sign-extended.
uint64 significant_bits(Datum value, int16 length) {
    return uint64{value} << 8 * (sizeof(uint64) - length) >> 8 * (sizeof(uint64) - length);
}

bool is_packed(Datum value) {
    return VARATT_IS_EXTERNAL(DatumGetPointer(value)) || VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

}  // namespace

bool equal_means_identical(pg::Type type) {
    const Oid base = getBaseTypeAndTypmod(type.oid, &type.typmod);
    if (base == NUMERICOID) return type.typmod >= 0;
    if (base == BPCHAROID && type.typmod < 0) return false;
    const TypeCacheEntry* entry = lookup_type_cache(base, TYPECACHE_BTREE_OPFAMILY);
    if (!OidIsValid(entry->btree_opf) || base == INTERVALOID) return false;
    const Oid test =
        get_opfamily_proc(entry->btree_opf, entry->btree_opintype, entry->btree_opintype, BTEQUALIMAGE_PROC);
    if (!OidIsValid(test) || (type_is_collatable(base) && !OidIsValid(type.collation))) return false;
    return DatumGetBool(OidFunctionCall1Coll(test, type.collation, ObjectIdGetDatum(entry->btree_opintype)));
}

std::string_view image_of(const Datum& value, int16 length, bool by_value) {
    if (by_value) {
        const size_t skipped = std::endian::native == std::endian::big ? sizeof(Datum) - length : 0;
        return {reinterpret_cast<const char*>(&value) + skipped, static_cast<size_t>(length)};
    }
    if (length > 0) return {DatumGetPointer(value), static_cast<size_t>(length)};
    if (length == -2) return DatumGetCString(value);
    const varlena* plain =
        is_packed(value) ? PG_DETOAST_DATUM_PACKED(value) : reinterpret_cast<varlena*>(DatumGetPointer(value));
    return {VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain)};
}

// A type that can be compared but not hashed adds nothing to the hash, which is slow but right.
Identity::Identity(const Vec<pg::Type>& types, const Vec<Oid>& equalities) {
    for (int i = 0; i < types.size(); i++) {
        Field& field = fields_.push({0, false, types[i].collation, nullptr, nullptr});
        get_typlenbyval(types[i].oid, &field.length, &field.by_value);
        if (equalities.empty() || !OidIsValid(equalities[i])) continue;
        field.equality = function_info(get_opcode(equalities[i]));
        RegProcedure hash = InvalidOid;
        if (op_hashjoinable(equalities[i], types[i].oid) && get_op_hash_functions(equalities[i], &hash, nullptr)) {
            field.hash = function_info(hash);
        }
    }
}

uint64 Identity::hash(Row row) const {
    uint64 hash = 0;
    for (int i = 0; i < fields_.size(); i++) {
        const Field& field = fields_[i];
        uint64 part = 0;
        if (row.nulls[i]) {
            part = 0x9E3779B97F4A7C15;
        } else if (field.equality != nullptr) {
            part = field.hash ? DatumGetUInt32(FunctionCall1Coll(field.hash, field.collation, row.values[i])) : 0;
        } else if (field.by_value) {
            part = significant_bits(row.values[i], field.length);
        } else if (const std::string_view bytes = image_of(row.values[i], field.length, field.by_value);
                   bytes.size() <= sizeof(part)) {
            for (const char byte : bytes) part = part << 8 | static_cast<uint8>(byte);
        } else {
            part = hash_bytes_extended(reinterpret_cast<const unsigned char*>(bytes.data()),
                                       static_cast<int>(bytes.size()), 0);
        }
        hash = (hash ^ part) * 0xFF51AFD7ED558CCD + 1;
        hash ^= hash >> 32;
    }
    return hash;
}

bool Identity::same(Row left, Row right) const {
    for (int i = 0; i < fields_.size(); i++) {
        const Field& field = fields_[i];
        if (left.nulls[i] != right.nulls[i]) return false;
        if (left.nulls[i] || left.values[i] == right.values[i]) continue;
        if (field.by_value && field.equality == nullptr) {
            if (significant_bits(left.values[i] ^ right.values[i], field.length) != 0) return false;
            continue;
        }
        const bool equal =
            field.equality
                ? DatumGetBool(FunctionCall2Coll(field.equality, field.collation, left.values[i], right.values[i]))
                : image_of(left.values[i], field.length, field.by_value) ==
                      image_of(right.values[i], field.length, field.by_value);
        if (!equal) return false;
    }
    return true;
}

Row Identity::copy(Row row) const {
    auto* values = static_cast<Datum*>(palloc(width() * (sizeof(Datum) + sizeof(bool))));
    const Row result{values, reinterpret_cast<bool*>(values + width())};
    for (int i = 0; i < width(); i++) {
        const Field& field = fields_[i];
        result.set(i, row, i);
        if (row.nulls[i] || field.by_value) continue;
        result.values[i] = field.length == -1 && is_packed(row.values[i])
                               ? PointerGetDatum(PG_DETOAST_DATUM(row.values[i]))
                               : datumCopy(row.values[i], false, field.length);
    }
    return result;
}

}  // namespace helios::aggregate
