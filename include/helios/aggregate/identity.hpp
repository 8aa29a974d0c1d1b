// When two rows are the same.
#pragma once

#include "helios/ir/rel.hpp"

namespace helios::aggregate {

// Whether values that are equal by the type's default operator are always identical, unlike 1.0 and 1.00.
bool equal_means_identical(pg::Type type);

// The bytes that tell a value from all others. `value` must outlive them.
std::string_view image_of(const Datum& value, int16 length, bool by_value);

// Hashes and compares the first columns of rows. NULL equals NULL.
class Identity {
public:
    // A column with an equality operator is compared by it, and one without by its bytes.
    Identity(const Vec<pg::Type>& types, const Vec<Oid>& equalities = {});

    uint64 hash(Row row) const;
    bool same(Row left, Row right) const;

    // A copy in the current memory context, with nothing left in TOAST.
    Row copy(Row row) const;
    int width() const { return fields_.size(); }

private:
    struct Field {
        int16 length;
        bool by_value;
        Oid collation;
        FmgrInfo* equality;
        FmgrInfo* hash;
    };

    Vec<Field> fields_;
};

}  // namespace helios::aggregate
